#include "server/travel/replica.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "server/ptrace/registers.h"
#include "server/ptrace/status.h"

enum {
	OPTIONS = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK |
		  PTRACE_O_TRACECLONE,
	FILLED_AT_ONCE = 256 << 10,
	CLOSE_RANGE_CALL = 436,
	CLOSE_AFTER_UNSHARING = 2,
};

static int take_child(struct replica *replica, pid_t pid, addr_t borrowed_code)
{
	struct stop first;
	int status;

	if (pid <= 0 || !wait_for_newborn(replica->waiter, pid, &first) || stop_is_death(&first))
		return -ESRCH;
	status = ptrace_request(pid, PTRACE_SETOPTIONS, 0, OPTIONS)
			 ?: memory_open(&replica->memory, pid);
	if (status < 0) {
		kill(pid, SIGKILL);
		return status;
	}
	replica->pid = replica->memory.stopped_tid = pid;
	replica->memory.borrowed_code = borrowed_code;
	return 0;
}

int replica_adopt(struct replica *replica, const struct tracee *parent, pid_t pid)
{
	*replica = (struct replica){ .arch = parent->arch, .waiter = parent->waiter };
	return take_child(replica, pid, parent->memory->borrowed_code);
}

/* All signals are blocked, so only those that the kernel forces come, and SIGSTOP. */
static int run_to_stop(struct replica *replica, int request, struct stop *stop)
{
	do {
		if (ptrace_request(replica->pid, request, 0, 0) < 0 ||
		    !wait_for_newborn(replica->waiter, replica->pid, stop) || stop_is_death(stop))
			return -ESRCH;
	} while (stop->kind == STOP_INTERRUPT || stop->kind == STOP_GROUP ||
		 (stop->kind == STOP_SIGNAL && stop->value == SIGSTOP));
	return 0;
}

static int resume(struct replica *replica, int request, struct stop *stop)
{
	int status;

	if (replica->watchdog)
		watchdog_begin_run(replica->watchdog, replica->pid);
	status = run_to_stop(replica, request, stop);
	if (replica->watchdog)
		watchdog_end_run(replica->watchdog);
	return status;
}

static long make_call(struct replica *replica, struct syscall_call call, pid_t *child)
{
	struct general general;
	struct stop stop = { 0 };
	int status = replica_get_general(replica, &general);

	if (status < 0)
		return status;
	replica->arch->set_syscall(&general, replica->memory.borrowed_code, &call);
	status = replica_set_general(replica, &general);
	while (status == 0 && (status = resume(replica, PTRACE_SINGLESTEP, &stop)) == 0 &&
	       stop.kind != STOP_SIGNAL)
		*child = ptrace_event_id(replica->pid);
	if ((status = status ?: replica_get_general(replica, &general)) < 0)
		return status;
	return stop.value == SIGTRAP ? replica->arch->get_syscall_result(&general) : -EFAULT;
}

long replica_call(struct replica *replica, struct syscall_call call)
{
	pid_t child;

	return make_call(replica, call, &child);
}

int replica_fork(struct replica *parent, unsigned flags, struct replica *child)
{
	pid_t pid = 0;
	long result = make_call(parent, (struct syscall_call){ SYS_clone, { flags } }, &pid);

	*child = (struct replica){ .arch = parent->arch,
				   .waiter = parent->waiter,
				   .watchdog = parent->watchdog };
	return pid ? take_child(child, pid, parent->memory.borrowed_code) : (int)MIN(result, -1);
}

long replica_close_files(struct replica *replica)
{
	long status = REPLICA_CALL(replica, CLOSE_RANGE_CALL, 0, UINT_MAX, CLOSE_AFTER_UNSHARING);
	uint64_t count;

	if (status != -ENOSYS && status != -EPERM)
		return status;
	status = REPLICA_CALL(replica, SYS_unshare, CLONE_FILES);
	count = status_read(replica->pid).descriptor_slots;
	for (uint64_t fd = 0; status == 0 && fd < count; fd++)
		REPLICA_CALL(replica, SYS_close, fd);
	return status;
}

void replica_offer_to_oom_killer(const struct replica *replica)
{
	int fd = file_open(O_WRONLY, "/proc/%d/oom_score_adj", replica->pid);

	if (fd < 0)
		return;
	if (write(fd, "1000", strlen("1000")) < 0)
		log_debug("time travel: cannot adjust a snapshot's OOM score");
	close(fd);
}

int replica_fill(struct replica *replica, struct range range, int fd, uint64_t offset)
{
	uint8_t *bytes = malloc(FILLED_AT_ONCE);
	int status = bytes ? 0 : -ENOMEM;

	for (ssize_t size = 1; status == 0 && size > 0 && range.start < range.end;) {
		size = pread(fd, bytes, MIN(range_size(range), FILLED_AT_ONCE), (off_t)offset);
		status = size < 0
				 ? -errno
				 : memory_write(&replica->memory, range.start, bytes, (size_t)size);
		range.start += (size_t)size;
		offset += (size_t)size;
	}
	free(bytes);
	return status;
}

int replica_run(struct replica *replica, bool is_one_step)
{
	struct stop stop;
	int status = resume(replica, is_one_step ? PTRACE_SYSEMU_SINGLESTEP : PTRACE_SYSEMU, &stop);

	return status < 0 ? status : stop.kind == STOP_SIGNAL ? stop.value : -EILSEQ;
}

static int transfer(const struct replica *replica, unsigned regset, void *data, bool is_write)
{
	struct regset layout = replica->arch->regsets[regset];
	struct tracee tracee = replica_as_tracee(replica);
	struct arch_port port = tracee_port(&tracee);

	return is_write ? port.set_regset(&tracee, layout.note, data, layout.size)
			: port.get_regset(&tracee, layout.note, data, &layout.size);
}

int replica_get_general(const struct replica *replica, struct general *general)
{
	return transfer(replica, REGSET_GENERAL, general, false);
}

int replica_set_general(const struct replica *replica, const struct general *general)
{
	return transfer(replica, REGSET_GENERAL, (void *)general, true);
}

struct blob *replica_get_extended(const struct replica *replica)
{
	struct blob *blob = blob_create(NULL, replica->arch->regsets[TRAVEL_REGSET_EXTENDED].size);

	if (blob && transfer(replica, TRAVEL_REGSET_EXTENDED, blob->bytes, false) == 0)
		return blob;
	blob_release(blob);
	return NULL;
}

int replica_set_extended(const struct replica *replica, const struct blob *extended)
{
	return transfer(replica, TRAVEL_REGSET_EXTENDED, (void *)extended->bytes, true);
}

bool replica_is_alive(const struct replica *replica)
{
	unsigned long message;

	return replica->pid &&
	       ptrace_request(replica->pid, PTRACE_GETEVENTMSG, 0, (uintptr_t)&message) == 0;
}

/* Once it has died and been reaped, its id may be another process's. */
void replica_kill(struct replica *replica)
{
	if (!replica->pid)
		return;
	if (replica_is_alive(replica))
		kill(replica->pid, SIGKILL);
	memory_close(&replica->memory);
	replica->pid = replica->memory.stopped_tid = 0;
}
