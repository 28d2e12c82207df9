/* LLDB's questions about the machine, the process, its memory and its threads. */
#include <inttypes.h>
#include <sys/mman.h>

#include "base/text.h"
#include "protocol/codec.h"
#include "server/objects/link_map.h"
#include "server/objects/task.h"
#include "server/packets/dispatch.h"
#include "server/packets/stop_reply.h"
#include "server/ptrace/mappings.h"
#include "server/ptrace/registers.h"

static int handle_error_strings(struct session *session, struct scanner *args UNUSED,
				struct buffer *reply)
{
	session->client.features.is_lldb = session->client.features.error_strings = true;
	return reply_ok_if(reply, 0);
}

static int handle_threads_in_stops(struct session *session, struct scanner *args UNUSED,
				   struct buffer *reply)
{
	if (session->options->disabled_packets & DISABLE_T)
		return 0;
	session->client.features.threads_in_stops = true;
	return reply_ok_if(reply, 0);
}

static int handle_process_info(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct thread_id id = { .pid = session->client.general.pid };
	const struct arch *arch = session_arch(session);

	if (!arch || session->client.target->find_thread(session, &id) < 0)
		return -ESRCH;
	if (!scan_end(args))
		return -EINVAL;
	buffer_printf(reply, "pid:%x;triple:", (unsigned)id.pid);
	hex_encode_string(reply, arch->triple);
	buffer_printf(reply, ";ostype:linux;endian:little;ptrsize:%u;", arch->pointer_size);
	return 0;
}

static int handle_link_map_slot(struct session *session, struct scanner *args UNUSED,
				struct buffer *reply)
{
	struct program_view view;
	addr_t slot, root;
	int status = session_view(session, &view) ?: link_map_find_root(&view, &slot, &root);

	if (status == 0)
		buffer_printf(reply, "%" PRIx64, slot);
	return status;
}

static void add_extent(struct buffer *reply, struct range range)
{
	buffer_printf(reply, "start:%" PRIx64 ";size:%" PRIx64 ";", range.start, range_size(range));
}

static void add_mapping(struct buffer *reply, const struct mapping *mapping)
{
	add_extent(reply, mapping->range);
	buffer_printf(reply, "permissions:%s%s%s;", mapping->protection & PROT_READ ? "r" : "",
		      mapping->protection & PROT_WRITE ? "w" : "",
		      mapping->protection & PROT_EXEC ? "x" : "");
	if (!mapping->name[0])
		return;
	buffer_add_string(reply, "name:");
	hex_encode_string(reply, mapping->name);
	buffer_add_char(reply, ';');
}

/* A region with no permissions at all is a hole, which reaches to the next mapping. */
static int handle_memory_region(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct program_view view;
	struct mapping mapping;
	addr_t address;
	int status;

	if (scan_end(args))
		return reply_ok_if(reply, 0);
	if (!scan_char(args, ':') || !scan_hex(args, &address) || !scan_end(args))
		return -EINVAL;
	if ((status = session_view(session, &view)) < 0)
		return status;
	status = mapping_find_from(view.pid, address, &mapping);
	if (status < 0 && status != -ENOENT)
		return status;
	if (status == 0 && range_contains(mapping.range, address))
		add_mapping(reply, &mapping);
	else
		add_extent(reply, (struct range){ address,
						  status == 0 ? mapping.range.start : UINT64_MAX });
	return 0;
}

static void add_name(struct buffer *json, const struct thread *thread)
{
	buffer_add_string(json, ",\"name\":\"");
	text_add_json(json, task_name(thread->tracee.tid).text);
	buffer_add_char(json, '"');
}

/* Enough to begin a backtrace, which saves LLDB four round trips for each thread. */
static void add_frame_registers(struct buffer *json, struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	const unsigned numbers[] = { arch->fp_register, arch->sp_register, arch->pc_register };
	uint8_t value[ARCH_MAX_REGISTER_SIZE];

	buffer_add_string(json, ",\"registers\":{");
	for (size_t i = 0;
	     i < COUNT_OF(numbers) && register_read(&thread->tracee, numbers[i], value) == 0; i++) {
		buffer_printf(json, "%s\"%u\":\"", i > 0 ? "," : "", numbers[i]);
		hex_encode(json, value, arch->registers[numbers[i]].size);
		buffer_add_char(json, '"');
	}
	buffer_add_char(json, '}');
}

/* The list gives no stop reasons: LLDB has the only one from the stop reply. */
static int handle_threads_info(struct session *session, struct scanner *args UNUSED,
			       struct buffer *reply)
{
	struct process *process = session_process(session);
	struct buffer json = { 0 };
	struct thread *thread;

	if (!process)
		return -ESRCH;
	buffer_add_char(&json, '[');
	DL_FOREACH(process->threads, thread) {
		if (!thread_is_visible(thread))
			continue;
		buffer_printf(&json, "%s{\"tid\":%d", json.size > 1 ? "," : "", thread->tracee.tid);
		add_name(&json, thread);
		if (thread_is_stopped(thread))
			add_frame_registers(&json, thread);
		buffer_add_char(&json, '}');
	}
	buffer_add_char(&json, ']');
	return reply_with_json(reply, &json);
}

/*
 * Unless it hears of each thread, LLDB takes one that stands at a breakpoint to have hit it, and
 * steps over it unannounced. Test: test_breakpoint_is_hit_once_by_each_thread.
 */
static int handle_thread_stop(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct thread *thread;
	struct thread_id id;

	if (!scan_thread_id(args, &id) || !scan_end(args))
		return -EINVAL;
	thread = thread_id_find(&session->tracer, id);
	if (!thread)
		return -ESRCH;
	if (!thread_is_stopped(thread))
		return -EBUSY;
	stop_reply_describe(session, thread, reply);
	return 0;
}

const struct packet lldb_packets[] = {
	{ "QEnableErrorStrings", handle_error_strings },
	{ "QListThreadsInStopReply", handle_threads_in_stops },
	{ "qProcessInfo", handle_process_info },
	{ "qShlibInfoAddr", handle_link_map_slot },
	{ "qMemoryRegionInfo", handle_memory_region },
	{ "jThreadsInfo", handle_threads_info },
	{ "qThreadStopInfo*", handle_thread_stop },
	{ 0 },
};
