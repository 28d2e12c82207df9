#include "server/packets/objects.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "server/objects/auxv.h"
#include "server/objects/libraries.h"
#include "server/objects/osdata.h"
#include "server/objects/task.h"
#include "server/packets/btrace.h"
#include "server/packets/history.h"
#include "server/packets/siginfo.h"
#include "server/packets/traceframes.h"
#include "server/packets/tree.h"

static int read_features(struct session *session, struct scanner annex, struct buffer *out)
{
	const struct arch *arch = session_arch(session);

	if (!arch)
		return -ESRCH;
	if (!scan_equals(&annex, "target.xml"))
		return error_set(&session->error, -ENOENT, "the only description is target.xml");
	arch->describe(arch, session->client.features.register_descriptions, out);
	return 0;
}

static int read_auxv(struct session *session, struct scanner annex UNUSED, struct buffer *out)
{
	struct program_view view;

	return session_view(session, &view) ?: auxv_of_view(&view, out);
}

static int read_libraries(struct session *session, struct scanner annex, struct buffer *out)
{
	struct program_view view;

	return session_view(session, &view)
		       ?: libraries_describe(&view, annex, !session->client.features.is_lldb, out);
}

static int read_exec_file(struct session *session, struct scanner annex, struct buffer *out)
{
	struct thread_id id = { .pid = session->client.general.pid };
	struct program_view view;

	if (!scan_end(&annex) && (!scan_pid(&annex, &id.pid) || !scan_end(&annex)))
		return -EINVAL;
	if (session->client.target->view_thread(session, id, &view, NULL) < 0) {
		session->error.text[0] = '\0';
		return -ESRCH;
	}
	if (!view.saved)
		return file_read_link(out, "/proc/%d/exe", view.pid);
	buffer_add_string(out, view.saved->name);
	return 0;
}

static int read_osdata(struct session *session UNUSED, struct scanner annex, struct buffer *out)
{
	return osdata_describe(annex, out);
}

static void add_thread(struct session *session, struct buffer *out, struct thread_id id)
{
	const struct thread *thread = thread_find(&session->tracer, id.tid);
	const struct target *target = session->client.target;
	struct task_name name;
	int core = thread ? task_core(id.pid, id.tid, &name) : -1;

	buffer_add_string(out, "<thread id=\"");
	thread_id_write(out, id, session->client.features.multiprocess);
	if (core >= 0) {
		buffer_printf(out, "\" core=\"%d\" name=\"", core);
		text_add_xml(out, name.text);
	} else if (target->thread_name) {
		buffer_add_string(out, "\" name=\"");
		text_add_xml(out, target->thread_name(session, id.tid));
	}
	if (thread && thread->recorder && recorder_is_archived(thread->recorder))
		buffer_add_string(out, "\" archived=\"1");
	buffer_add_string(out, "\"/>\n");
}

/* tracectl gives a process's id as the annex. */
static int read_threads(struct session *session, struct scanner annex, struct buffer *out)
{
	thread_id_list list = { 0 };
	pid_t pid = 0;
	int status;

	if (!scan_end(&annex) && (!scan_pid(&annex, &pid) || !scan_end(&annex)))
		return -EINVAL;
	buffer_add_string(out, "<threads>\n");
	status = session->client.target->list_threads(session, &list);
	array_for_each(id, &list)
		if (!pid || id->pid == pid)
			add_thread(session, out, *id);
	buffer_add_string(out, "</threads>\n");
	array_free(&list);
	return status;
}

static const struct object objects[] = {
	{ "features", read_features },
	{ "auxv", read_auxv },
	{ "libraries-svr4", read_libraries },
	{ "exec-file", read_exec_file },
	{ "osdata", read_osdata },
	{ "threads", read_threads },
	{ "siginfo", siginfo_read },
	{ "btrace", btrace_read },
	{ "btrace-conf", btrace_read_conf },
	{ "histories", history_read_list },
	{ "history", history_read },
	{ "tree", tree_read },
	{ "traceframe-info", traceframe_read_info },
};

const struct object *object_find(struct scanner name)
{
	for (size_t i = 0; i < COUNT_OF(objects); i++)
		if (scan_equals(&name, objects[i].name))
			return &objects[i];
	return NULL;
}
