#include "server/objects/osdata.h"

#include "server/objects/os_table.h"

static void list_types(struct buffer *xml);

static const struct table {
	const char *name, *title, *description;
	void (*list)(struct buffer *xml);
} tables[] = {
	{ "types", NULL, NULL, list_types },
	{ "cpus", "CPUs", "Every processor", os_list_cpus },
	{ "files", "File descriptors", "The open files of every process", os_list_files },
	{ "modules", "Kernel modules", "The modules loaded into the kernel", os_list_modules },
	{ "msg", "Message queues", "System V message queues", os_list_message_queues },
	{ "processes", "Processes", "Every process", os_list_processes },
	{ "procgroups", "Process groups", "Every process, by group", os_list_process_groups },
	{ "semaphores", "Semaphores", "System V semaphore sets", os_list_semaphores },
	{ "shm", "Shared-memory regions", "System V shared memory", os_list_shared_memory },
	{ "sockets", "Sockets", "TCP and UDP sockets", os_list_sockets },
	{ "threads", "Threads", "The threads of every process", os_list_threads },
};

static void list_types(struct buffer *xml)
{
	for (size_t i = 1; i < COUNT_OF(tables); i++) {
		os_row_begin(xml);
		os_column(xml, "Type", tables[i].name);
		os_column(xml, "Description", tables[i].description);
		os_column(xml, "Title", tables[i].title);
		os_row_end(xml);
	}
}

int osdata_describe(struct scanner annex, struct buffer *xml)
{
	for (const struct table *table = tables; table < tables + COUNT_OF(tables); table++) {
		if (scan_end(&annex) || scan_equals(&annex, table->name)) {
			buffer_printf(xml, "<osdata type=\"%s\">", table->name);
			table->list(xml);
			buffer_add_string(xml, "</osdata>");
			break;
		}
	}
	return buffer_status(xml);
}
