#include "client/capture/snapshot.h"

#include <stdio.h>
#include <sys/mman.h>

#include "client/capture/snapshot_draft.h"
#include "client/remote/file.h"

enum {
	/* Fields of /proc/PID/stat, counted from one. */
	STAT_STATE = 3,
	STAT_INITIAL_SP = 28,
	STAT_ENVIRONMENT_START = 50,
	STAT_ENVIRONMENT_END = 51,
};

/* One that is larger is a sanitizer's shadow, and would take minutes to search for used pages. */
static const uint64_t largest_mapping = UINT64_C(256) << 30;

bool snapshot_memory_find(const char *word, enum snapshot_memory *memory)
{
	static const char *const words[] = { [SNAPSHOT_MEMORY_DEFAULT] = "default",
					     [SNAPSHOT_MEMORY_FULL] = "full",
					     [SNAPSHOT_MEMORY_NONE] = "none" };

	for (*memory = 0; *memory < COUNT_OF(words); (*memory)++)
		if (strcmp(word, words[*memory]) == 0)
			return true;
	return false;
}

/* A static program has no libraries, and one that is not dumpable hides its files in /proc. */
static int unless_unavailable(int status)
{
	return target_refused(status) || status == -EACCES || status == -EPERM ||
			       status == -ENOENT || status == -EIO
		       ? 0
		       : status;
}

static int read_optional(struct target *target, const char *object, struct buffer *out,
			 struct error *error)
{
	return unless_unavailable(remote_read_object(&target->remote, object, "", out, error));
}

static int read_proc_file(struct target *target, const char *name, struct buffer *out,
			  struct error *error)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", target->tid, name);
	return unless_unavailable(remote_read_file(&target->remote, 0, path, out, error));
}

/* The recorder's code cache is no part of the program. */
static int take_mappings(struct snapshot *snapshot, struct target *target, struct error *error)
{
	struct buffer text = { 0 };
	int status = read_proc_file(target, "maps", &text, error);

	for (struct scanner rest = scanner_of_buffer(&text); !scan_end(&rest);) {
		struct scanner line = scan_field(&rest, '\n');

		if (!maps_text_is_code_cache(line))
			buffer_add(&snapshot->mappings, line.next, (size_t)(rest.next - line.next));
	}
	buffer_free(&text);
	return snapshot->mappings.failed ? error_no_memory(error) : status;
}

/* The second field is the program's name in parentheses, and may hold anything. */
static int take_stack_layout(struct snapshot_draft *draft, struct target *target,
			     struct error *error)
{
	struct buffer text = { 0 };
	int status = read_proc_file(target, "stat", &text, error);
	struct scanner fields = scanner_of(strrchr(buffer_string(&text), ')') ?: "");

	scan_word(&fields);
	for (int number = STAT_STATE; !scan_end(&fields); number++) {
		struct scanner field = scan_word(&fields);

		if (number == STAT_INITIAL_SP)
			scan_decimal(&field, &draft->plan.initial_sp);
		else if (number == STAT_ENVIRONMENT_START)
			scan_decimal(&field, &draft->environment.start);
		else if (number == STAT_ENVIRONMENT_END)
			scan_decimal(&field, &draft->environment.end);
	}
	buffer_free(&text);
	return status;
}

static addr_t address_attribute(const char **attributes, const char *name)
{
	return strtoull(xml_attribute(attributes, name) ?: "", NULL, 16);
}

static int take_library(void *context, const char *element, const char **attributes,
			struct error *error)
{
	struct snapshot *snapshot = context;
	struct loaded_library library = { address_attribute(attributes, "lm"),
					  address_attribute(attributes, "l_addr"),
					  address_attribute(attributes, "l_ld"),
					  address_attribute(attributes, "lmid") };

	if (strcmp(element, "library") != 0)
		snapshot->main_link_map = address_attribute(attributes, "main-lm");
	else if (!array_push(&snapshot->libraries, library))
		return error_no_memory(error);
	return 0;
}

static int take_process(struct snapshot_draft *draft, struct target *target, struct error *error)
{
	static const struct xml_handlers handlers = { .start = take_library };
	struct snapshot *snapshot = &draft->snapshot;
	int status = remote_read_object(&target->remote, "features", "target.xml",
					&snapshot->description, error);

	status = status ?: read_optional(target, "auxv", &snapshot->auxv, error);
	status = status ?: take_mappings(snapshot, target, error);
	status = status ?: take_stack_layout(draft, target, error);
	return status
		       ?: unless_unavailable(remote_parse_object(&target->remote, "libraries-svr4",
								 "", &handlers, snapshot, error));
}

static int take_thread(struct snapshot *snapshot, struct target *target,
		       const struct target_thread *listed, bool has_signal, struct error *error)
{
	struct snapshot_thread *thread;
	struct scanner reply;
	int status = target_select(target, listed->tid, error)
			     ?: remote_ask(&target->remote, error, "g");

	if (status < 0)
		return target_refused(status) ? 0 : status; /* the thread is on its way out */
	if (!array_push(&snapshot->threads, (struct snapshot_thread){ .tid = listed->tid }))
		return error_no_memory(error);
	thread = &snapshot->threads.items[snapshot->threads.count - 1];
	if (!(thread->name = strdup(listed->name)))
		return error_no_memory(error);
	reply = remote_reply(&target->remote);
	if (!scan_hex_bytes(&reply, &thread->registers) || !scan_end(&reply))
		return remote_bad_reply(&target->remote, "g", error);
	return has_signal ? read_optional(target, "siginfo", &thread->siginfo, error) : 0;
}

static int take_threads(struct snapshot *snapshot, struct target *target, struct error *error)
{
	target_thread_list listed = { 0 };
	pid_t selected = target->tid;
	int status = target_list_threads(target, &listed, error);

	array_for_each(thread, &listed)
		status = status
				 ?: take_thread(snapshot, target, thread, thread->tid == selected,
						error);
	array_free(&listed);
	if (status == 0 && snapshot->threads.count == 0)
		return error_set(error, -EREMOTEIO, "process %d has no thread left", snapshot->pid);
	return status ?: target_select(target, selected ?: snapshot->threads.items[0].tid, error);
}

static int keep_span(void *context, struct memory_span span, struct error *error)
{
	struct snapshot *snapshot = context;
	const uint8_t *bytes = span.bytes;

	if (!array_reserve(&snapshot->memory, 1) ||
	    (bytes && !(span.bytes = malloc(range_size(span.range)))))
		return error_no_memory(error);
	if (bytes)
		memcpy(span.bytes, bytes, range_size(span.range));
	snapshot->memory.items[snapshot->memory.count++] = span;
	return 0;
}

static int write_span(void *writer, struct memory_span span, struct error *error)
{
	return snapshot_write_span(writer, span, error);
}

static int copy_wanted(struct snapshot_draft *draft, struct target *target,
		       const struct maps_line *mapping, const range_list *wanted,
		       struct error *error)
{
	size_t i = array_lower_bound(wanted, range, range->end <= mapping->range.start);
	uint64_t budget = MAPPING_BUDGET;
	int status = 0;

	for (; status == 0 && i < wanted->count && range_overlaps(wanted->items[i], mapping->range);
	     i++)
		status = memory_copy(target, mapping,
				     range_intersection(wanted->items[i], mapping->range), &budget,
				     keep_span, &draft->snapshot, error);
	return status;
}

static int take_planned_memory(struct snapshot_draft *draft, struct target *target,
			       struct error *error)
{
	struct memory_plan *plan = &draft->plan;
	range_list wanted = { 0 };
	int status =
		ranges_append(&wanted, &plan->certain) && ranges_append(&wanted, &plan->tentative)
			? 0
			: error_no_memory(error);

	ranges_merge(&wanted);
	array_for_each(mapping, &plan->mappings)
		if (status == 0 && (mapping->protection & PROT_READ))
			status = copy_wanted(draft, target, mapping, &wanted, error);
	array_free(&wanted);
	return status;
}

/* Reading a device's memory can have effects. Code from a file is in that file's image. */
static bool belongs_in_full_copy(const struct maps_line *mapping)
{
	struct scanner name = mapping->name;

	if (scan_literal(&name, "/dev/") && !scan_literal(&name, "zero") &&
	    !scan_literal(&name, "shm/"))
		return false;
	return (mapping->protection & PROT_READ) && range_size(mapping->range) <= largest_mapping &&
	       !(mapping->inode && mapping->protection == (PROT_READ | PROT_EXEC));
}

static int write_full_memory(struct snapshot_draft *draft, struct target *target,
			     struct error *error)
{
	int status = snapshot_write_head(draft->folder, draft->snapshot.pid, &draft->writer, error);

	array_for_each(mapping, &draft->plan.mappings) {
		bool is_data_file = mapping->inode && !(mapping->protection & PROT_WRITE);
		uint64_t budget = is_data_file ? MAPPING_BUDGET : UINT64_MAX;

		if (status == 0 && belongs_in_full_copy(mapping))
			status = memory_copy(target, mapping, mapping->range, &budget, write_span,
					     &draft->writer, error);
	}
	return status;
}

int snapshot_take(struct target *target, enum snapshot_memory memory, struct folder *folder,
		  struct snapshot_draft **result, struct error *error)
{
	struct snapshot_draft *draft = *result = malloc(sizeof(*draft));
	int status;

	if (!draft)
		return error_no_memory(error);
	*draft = (struct snapshot_draft){ { .pid = target->pid, .cpu = target->cpu },
					  memory,
					  .folder = folder };
	status = take_threads(&draft->snapshot, target, error);
	status = status ?: take_process(draft, target, error);
	status = status ?: memory_plan_make(&draft->plan, target, &draft->snapshot, error);
	status = status ?: take_planned_memory(draft, target, error);
	if (status == 0 && memory == SNAPSHOT_MEMORY_FULL)
		status = write_full_memory(draft, target, error);
	if (status < 0) {
		snapshot_draft_free(draft);
		*result = NULL;
	}
	return status;
}

const struct snapshot *snapshot_draft_state(const struct snapshot_draft *draft)
{
	return &draft->snapshot;
}

void snapshot_draft_free(struct snapshot_draft *draft)
{
	struct error ignored;

	if (!draft)
		return;
	if (draft->writer.file)
		folder_end(draft->folder, &draft->writer, -ECANCELED, &ignored);
	memory_plan_free(&draft->plan);
	snapshot_close(&draft->snapshot);
	free(draft);
}
