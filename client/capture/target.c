#include "client/capture/target.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "client/remote/file.h"
#include "protocol/codec.h"
#include "protocol/signals.h"

enum {
	MOST_THREADS = 1 << 22 /* as in the kernel */
};

static int send_every_signal(struct target *target, const char *packet, struct error *error)
{
	struct buffer list = { 0 };
	int status;

	for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
		buffer_printf(&list, "%c%x", signal == 1 ? ':' : ';',
			      (unsigned)signal_to_wire(signal));
	status = remote_order(&target->remote, error, "%s%s", packet, buffer_string(&list));
	buffer_free(&list);
	return status;
}

int target_greet(struct target *target, struct error *error)
{
	static const char *const needed[] = { "qXfer:btrace:read", "QCatchTraceLoss",
					      "Qbtrace:clear", "QFollowTree", "binary-upload" };
	int status = remote_handshake(
		&target->remote, "multiprocess+;swbreak+;exec-events+;xmlRegisters=i386", error);

	for (size_t i = 0; status == 0 && i < COUNT_OF(needed); i++)
		if (!remote_supports(&target->remote, needed[i]))
			return error_set(
				error, -ENOTSUP,
				"the stub lacks %s; recording needs this version's tracestub",
				needed[i]);
	return status ?: send_every_signal(target, "QPassSignals", error) ?: send_every_signal(target, "QProgramSignals", error);
}

static bool scan_thread(struct scanner text, pid_t *pid, pid_t *tid)
{
	uint64_t process, thread;

	if (!scan_char(&text, 'p') || !scan_hex(&text, &process) || !scan_char(&text, '.') ||
	    !scan_hex(&text, &thread) || process - 1 >= INT32_MAX || thread - 1 >= INT32_MAX)
		return false;
	*pid = (pid_t)process;
	*tid = (pid_t)thread;
	return true;
}

static bool scan_release(struct scanner field, struct stop_reply *stop)
{
	struct buffer program = { 0 };
	uint64_t pid, reason;
	bool is_sound = scan_hex(&field, &pid) && pid - 1 < INT32_MAX && scan_char(&field, ',') &&
			scan_hex(&field, &reason) && reason <= UNTRACED_DEBUGGED &&
			scan_char(&field, ',') && scan_hex_string(&field, &program);

	if (is_sound) {
		stop->kind = STOP_RELEASE;
		stop->release.pid = (pid_t)pid;
		stop->release.reason = (enum untraced_reason)reason;
		snprintf(stop->release.program, sizeof(stop->release.program), "%s",
			 buffer_string(&program));
	}
	buffer_free(&program);
	return is_sound;
}

static bool scan_stop_field(struct scanner field, struct stop_reply *stop)
{
	static const struct {
		const char *text;
		enum stop_reason kind;
	} reasons[] = {
		{ "swbreak:", STOP_BREAKPOINT },	 { "exec:", STOP_EXEC },
		{ "newcode:", STOP_NEW_CODE },		 { "loss:thread", STOP_THREAD_ENDING },
		{ "loss:process", STOP_PROCESS_ENDING }, { "loss:exec", STOP_EXEC_BEGINNING },
		{ "newfile:", STOP_NEW_FILE },		 { "fault:", STOP_FAULT },
		{ "handled:", STOP_HANDLED_SIGNAL },	 { "loss:code,", STOP_CODE_LEAVING },
	};

	if (scan_literal(&field, "thread:"))
		return scan_thread(field, &stop->pid, &stop->tid);
	if (scan_literal(&field, "release:"))
		return scan_release(field, stop);
	for (size_t i = 0; i < COUNT_OF(reasons); i++) {
		if (scan_literal(&field, reasons[i].text)) {
			stop->kind = reasons[i].kind;
			return stop->kind != STOP_CODE_LEAVING || scan_range(&field, &stop->code);
		}
	}
	return true;
}

static bool scan_stop(struct scanner reply, struct stop_reply *stop)
{
	uint64_t pid;
	uint8_t value;

	*stop = (struct stop_reply){ .kind = scan_char(&reply, 'W')   ? STOP_EXITED
					     : scan_char(&reply, 'X') ? STOP_KILLED
								      : STOP_SIGNAL };
	if ((stop->kind == STOP_SIGNAL && !scan_char(&reply, 'T')) ||
	    !scan_hex_exact(&reply, &value, 1))
		return false;
	stop->value = stop->kind == STOP_EXITED ? value : signal_from_wire(value);
	if (stop_is_final(stop) && scan_literal(&reply, ";process:") && scan_hex(&reply, &pid))
		stop->pid = (pid_t)pid;
	while (!stop_is_final(stop) && !scan_end(&reply))
		if (!scan_stop_field(scan_field(&reply, ';'), stop))
			return false;
	return stop->value >= 0 && (stop_is_final(stop) || stop->tid);
}

/* The stub selects the thread that it reports. */
static int take_stop(struct target *target, const char *request, struct stop_reply *stop,
		     struct error *error)
{
	if (!scan_stop(remote_reply(&target->remote), stop))
		return remote_bad_reply(&target->remote, request, error);
	target->pid = stop->pid;
	target->tid = stop->tid;
	return 0;
}

static int take_first_stop(struct target *target, const char *request, struct error *error)
{
	struct stop_reply stop;
	int status = take_stop(target, request, &stop, error);

	if (status == 0 && stop_is_final(&stop))
		return error_set(error, -ESRCH,
				 "the stub has no process; name a program, or give --attach");
	return status;
}

int target_run(struct target *target, char *const *argv, struct error *error)
{
	struct buffer words = { 0 };
	int status;

	for (; *argv; argv++) {
		buffer_add_char(&words, ';');
		hex_encode_string(&words, *argv);
	}
	status = remote_order(&target->remote, error, "!")
		?: remote_ask(&target->remote, error, "vRun%s", buffer_string(&words))
		?: take_first_stop(target, "vRun", error);
	buffer_free(&words);
	return status;
}

int target_attach(struct target *target, pid_t pid, struct error *error)
{
	return remote_order(&target->remote, error, "!")
		?: remote_ask(&target->remote, error, "vAttach;%x", (unsigned)pid)
		?: take_first_stop(target, "vAttach", error);
}

int target_adopt(struct target *target, struct error *error)
{
	return remote_ask(&target->remote, error, "?") ?: take_first_stop(target, "?", error);
}

struct description_reader {
	struct target *target;
	char architecture[64];
	bool is_in_architecture, has_pc;
	unsigned next_register;
};

static int start_described(void *context, const char *element, const char **attributes,
			   struct error *error UNUSED)
{
	struct description_reader *reader = context;
	const char *name = xml_attribute(attributes, "name"),
		   *number = xml_attribute(attributes, "regnum");
	struct target *target = reader->target;

	reader->is_in_architecture = strcmp(element, "architecture") == 0;
	if (strcmp(element, "reg") != 0)
		return 0;
	if (number)
		reader->next_register = (unsigned)strtoul(number, NULL, 10);
	if (name && target->cpu && strcmp(name, target->cpu->pc_register) == 0) {
		target->pc_register = reader->next_register;
		reader->has_pc = true;
	}
	reader->next_register++;
	return 0;
}

static int end_described(void *context, const char *element UNUSED, struct error *error UNUSED)
{
	struct description_reader *reader = context;

	if (reader->is_in_architecture)
		reader->target->cpu = cpu_find(reader->architecture);
	reader->is_in_architecture = false;
	return 0;
}

static int take_described_text(void *context, const char *text, size_t size,
			       struct error *error UNUSED)
{
	struct description_reader *reader = context;
	size_t length = strlen(reader->architecture);

	if (reader->is_in_architecture)
		snprintf(reader->architecture + length, sizeof(reader->architecture) - length,
			 "%.*s", (int)size, text);
	return 0;
}

int target_describe(struct target *target, struct error *error)
{
	static const struct xml_handlers handlers = { start_described, end_described,
						      take_described_text, NULL };
	struct description_reader reader = { .target = target };
	int status = remote_parse_object(&target->remote, "features", "target.xml", &handlers,
					 &reader, error);

	if (status == 0 && !(reader.has_pc && target->cpu))
		return error_set(error, -ENOTSUP, "tracectl does not know the target's CPU, '%s'",
				 reader.architecture);
	target->described_pid = target->pid;
	buffer_clear(&target->program);
	return status
		       ?: remote_read_object(&target->remote, "exec-file", "", &target->program,
					     error);
}

int target_resume(struct target *target, pid_t pid, pid_t tid, struct error *error)
{
	char packet[64];
	int size = snprintf(packet, sizeof(packet), tid ? "vCont;c:p%x.%x" : "vCont;c:p%x.-1",
			    (unsigned)pid, (unsigned)tid);

	return remote_send(&target->remote, packet, (size_t)size, error);
}

int target_await_stop(struct target *target, int timeout, struct stop_reply *stop,
		      struct error *error)
{
	return remote_receive(&target->remote, timeout, error)
		       ?: take_stop(target, "vCont", stop, error);
}

struct thread_reader {
	pid_t pid;
	target_thread_list *threads;
};

static int start_thread(void *context, const char *element, const char **attributes,
			struct error *error)
{
	const char *id = xml_attribute(attributes, "id") ?: "";
	struct thread_reader *reader = context;
	struct target_thread thread;
	pid_t pid;

	if (strcmp(element, "thread") != 0)
		return 0;
	if (!scan_thread(scanner_over(id, strlen(id)), &pid, &thread.tid) ||
	    reader->threads->count == MOST_THREADS)
		return error_set(error, -EPROTO, "the stub lists a thread '%.40s' that cannot be",
				 id);
	snprintf(thread.name, sizeof(thread.name), "%s", xml_attribute(attributes, "name") ?: "");
	thread.is_archived = xml_attribute(attributes, "archived");
	if (pid == reader->pid && !array_push(reader->threads, thread))
		return error_system(error, -ENOMEM, "cannot list the threads");
	return 0;
}

int target_list_threads(struct target *target, target_thread_list *threads, struct error *error)
{
	char annex[16];

	snprintf(annex, sizeof(annex), "%x", (unsigned)target->pid);
	threads->count = 0;
	return remote_parse_object(&target->remote, "threads", annex,
				   &(struct xml_handlers){ .start = start_thread },
				   &(struct thread_reader){ target->pid, threads }, error);
}

int target_select(struct target *target, pid_t tid, struct error *error)
{
	int status = tid == target->tid ? 0
					: remote_order(&target->remote, error, "Hgp%x.%x",
						       (unsigned)target->pid, (unsigned)tid);

	target->tid = status == 0 ? tid : 0;
	return status;
}

int target_select_process(struct target *target, pid_t pid, pid_t tid, struct error *error)
{
	target_thread_list threads = { 0 };
	int status = 0;

	if (pid != target->pid)
		target->tid = 0;
	target->pid = pid;
	if (!tid && (status = target_list_threads(target, &threads, error)) == 0)
		tid = threads.count > 0 ? threads.items[0].tid : pid;
	array_free(&threads);
	return status ?: target_select(target, tid, error);
}

int target_read_register(struct target *target, unsigned number, addr_t *value, struct error *error)
{
	int status = remote_ask(&target->remote, error, "p%x", number);
	struct scanner reply = remote_reply(&target->remote);

	*value = 0;
	if (status == 0 && !scan_hex_exact(&reply, value, target->cpu->pointer_size))
		return remote_bad_reply(&target->remote, "p", error);
	*value = le64toh(*value);
	return status;
}

int target_read_pc(struct target *target, addr_t *pc, struct error *error)
{
	return target_read_register(target, target->pc_register, pc, error);
}

int target_read_memory(struct target *target, struct range range, struct buffer *out,
		       struct error *error)
{
	struct remote *remote = &target->remote;

	while (range_size(range) > 0) {
		int status = remote_ask(remote, error, "x%" PRIx64 ",%" PRIx64, range.start,
					MIN(range_size(range), remote->packet_size));
		struct scanner reply = remote_reply(remote);
		size_t before = out->size;

		if (status < 0)
			return target_refused(status) ? 0 : status;
		if (!scan_char(&reply, 'b') || !scan_binary(&reply, out) ||
		    out->size - before - 1 >= range_size(range))
			return out->failed ? error_system(error, -ENOMEM,
							  "cannot copy the program's code")
					   : remote_bad_reply(remote, "x", error);
		range.start += out->size - before;
	}
	return 0;
}

int target_skip_untouched(struct target *target, struct range *range, struct error *error)
{
	struct remote *remote = &target->remote;
	int status = remote_ask(remote, error, "qUntouched:%" PRIx64 ",%" PRIx64, range->start,
				range_size(*range));
	struct scanner reply = remote_reply(remote);
	addr_t end;

	if (status < 0)
		return target_refused(status) || status == -ENOTSUP ? 0 : status;
	if (!scan_char(&reply, 'U') || !scan_hex(&reply, &end) || !scan_end(&reply) ||
	    end < range->start || end > range->end)
		return remote_bad_reply(remote, "qUntouched", error);
	range->start = end;
	return 0;
}

/* Three ints start a siginfo, and the address follows at its own alignment. */
bool target_read_fault(struct target *target, addr_t *address)
{
	size_t size = target->cpu->pointer_size, offset = roundup(3 * sizeof(int32_t), size);
	struct buffer bytes = { 0 };
	struct {
		int32_t signal, error, code;
	} head = { 0 };
	struct error ignored;

	*address = 0;
	if (remote_read_object(&target->remote, "siginfo", "", &bytes, &ignored) == 0 &&
	    bytes.size >= offset + size) {
		memcpy(&head, bytes.data, sizeof(head));
		memcpy(address, bytes.data + offset, size);
	}
	buffer_free(&bytes);
	return (head.signal == SIGSEGV || head.signal == SIGBUS) && head.code > 0 &&
	       head.code != SI_KERNEL;
}

bool target_local_path(const struct target *target, const char *source, char *path, size_t size)
{
	static const char own[] = "/proc/self/";

	if (!target->is_local || strncmp(source, own, strlen(own)) != 0)
		return false;
	snprintf(path, size, "/proc/%d/%s", target->remote.child, source + strlen(own));
	return access(path, R_OK) == 0;
}

static int stream_own_file(const char *path, remote_sink *sink, void *context, struct error *error)
{
	int fd = file_open(O_RDONLY | O_NONBLOCK, "%s", path), status = 0;
	char chunk[64 << 10];
	ssize_t size;

	if (fd < 0)
		return error_system(error, fd, "cannot open %s", path);
	while (status == 0 && (size = read(fd, chunk, sizeof(chunk))) != 0)
		status = size < 0 ? error_system(error, -errno, "cannot read %s", path)
				  : sink(context, chunk, (size_t)size, error);
	close(fd);
	return status;
}

int target_stream_file(struct target *target, const char *source, remote_sink *sink, void *context,
		       struct error *error)
{
	char local[PATH_MAX];

	if (!target || target_local_path(target, source, local, sizeof(local)))
		return stream_own_file(target ? local : source, sink, context, error);
	return remote_stream_file(&target->remote, strncmp(source, "/proc/", 6) ? target->tid : 0,
				  source, sink, context, error);
}
