#include "server/saved/sandbox.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/ptrace/registers.h"
#include "server/travel/memory_limit.h"
#include "server/travel/stage.h"

enum {
	WORKSPACE_FD = 0
};

static const addr_t top_of_memory = (UINT64_C(1) << 47) - PAGE_BYTES;

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define UNLESS(value, skipped) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skipped)
#define ALLOW(value) UNLESS(value, 1), RETURN(SECCOMP_RET_ALLOW)
#define REFUSE RETURN(SECCOMP_RET_ERRNO | EPERM)

/*
 * The kernel skips a replay's own calls, so these are only for the stub. A forged history can
 * choose the stub's calls, though, and overwrite the instruction that makes them.
 */
static const struct sock_filter filter[] = {
	LOAD(arch),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
	REFUSE,
	LOAD(nr),
	ALLOW(SYS_mmap),
	ALLOW(SYS_munmap),
	ALLOW(SYS_mprotect),
	ALLOW(SYS_mremap),
	ALLOW(SYS_clock_gettime),
	ALLOW(SYS_getrandom),
	UNLESS(SYS_madvise, 4),
	LOAD(args[2]),
	ALLOW(MADV_DONTNEED),
	REFUSE,
	UNLESS(SYS_clone, 5),
	LOAD(args[0]),
	ALLOW(SIGCHLD),
	ALLOW(CLONE_PARENT),
	REFUSE,
};

static int open_workspace(struct workspace *workspace, struct range range)
{
	struct arena *arena = &workspace->arena;
	void *view;

	*arena = (struct arena){ .plan.cache_size = range_size(range),
				 .file = memfd_create("tracestub", MFD_CLOEXEC),
				 .cache = range };
	workspace->is_open = true;
	if (arena->file < 0 || ftruncate(arena->file, (off_t)range_size(range)) < 0 ||
	    (view = mmap(NULL, range_size(range), PROT_READ | PROT_WRITE, MAP_SHARED, arena->file,
			 0)) == MAP_FAILED)
		return -errno;
	arena->cache_view = view;
	return 0;
}

/* The exec rids it of the stub's memory and registrations. It stops before it runs any code. */
static _Noreturn void become_root(int file)
{
	struct rlimit stack;

	getrlimit(RLIMIT_STACK, &stack);
	stack.rlim_cur = stack.rlim_max;
	setrlimit(RLIMIT_STACK, &stack);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	setsid();
	signal(SIGCHLD, SIG_IGN); /* so that replays leave no zombies */
	if (dup2(file, WORKSPACE_FD) == WORKSPACE_FD &&
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    ptrace_request(0, PTRACE_TRACEME, 0, 0) == 0)
		execl("/proc/self/exe", "tracestub-replay", NULL);
	_exit(EXIT_FAILURE);
}

static int borrow_code_at(struct replica *root, addr_t address)
{
	uintptr_t word = 0;

	memcpy(&word, root->arch->syscall_code, root->arch->syscall_size);
	root->memory.borrowed_code = address;
	return ptrace_request(root->pid, PTRACE_POKETEXT, address, word);
}

static int spawn_root(struct replica *root, struct waiter *waiter, int file)
{
	struct tracee tracee = { .waiter = waiter, .memory = &(struct memory){ 0 } };
	struct arch_port port = tracee_port(&tracee);
	uint64_t all_signals = UINT64_MAX;
	struct general general;
	int status;

	if ((tracee.tid = fork()) == 0)
		become_root(file);
	if (tracee.tid < 0)
		return -errno;
	if ((status = replica_adopt(root, &tracee, tracee.tid)) < 0)
		return status == -ESRCH ? -EPERM : status;
	if (!(root->arch = arch_detect(&port)))
		return -ENOEXEC;
	replica_offer_to_oom_killer(root);
	return ptrace_request(root->pid, PTRACE_SETSIGMASK, sizeof(all_signals),
			      (uintptr_t)&all_signals)
		?: replica_get_general(root, &general)
		?: borrow_code_at(root, *travel_pc(&general));
}

/* A kernel may seal its own mappings, and those then stay. */
static bool unmap_other(void *context, const struct mapping *mapping)
{
	struct replica *root = context;

	if (!range_contains(mapping->range, root->memory.borrowed_code) &&
	    mapping->range.end <= top_of_memory)
		REPLICA_CALL(root, SYS_munmap, mapping->range.start, range_size(mapping->range));
	return false;
}

static long replace_memory(struct replica *root, const struct workspace *workspace)
{
	struct range half = workspace_half(workspace, true), area = stage_area_in(half);
	long result = REPLICA_CALL(root, SYS_mmap, half.start - PAGE_BYTES, PAGE_BYTES,
				   PROT_READ | PROT_EXEC, REPLICA_MAP_FLAGS, UINT64_MAX);

	if (result < 0 || (result = borrow_code_at(root, (addr_t)result)) < 0)
		return result;
	mappings_search(root->pid, unmap_other, root);
	result = REPLICA_CALL(root, SYS_mmap, half.start, range_size(half), PROT_READ | PROT_EXEC,
			      MAP_SHARED | MAP_FIXED, WORKSPACE_FD, range_size(half));
	return result < 0 ? result
			  : REPLICA_CALL(root, SYS_mprotect, area.start, range_size(area),
					 PROT_READ | PROT_WRITE);
}

/* The filter is handed over in the last page of the workspace, which is free until a replay. */
static long confine(struct replica *root, const struct workspace *workspace)
{
	addr_t scratch = workspace->arena.cache.end - PAGE_BYTES;
	const uint64_t program[] = { COUNT_OF(filter), scratch + sizeof(struct sock_fprog) };

	return replica_close_files(root)
		?: memory_write(&root->memory, scratch, program, sizeof(program))
		?: memory_write(&root->memory, program[1], filter, sizeof(filter))
		?: REPLICA_CALL(root, SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, scratch);
}

int sandbox_open(struct sandbox *sandbox, struct waiter *waiter, struct workspace *workspace,
		 struct range range, struct error *error)
{
	struct replica *root = &sandbox->root;
	long status;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	status =
		open_workspace(workspace, range) ?: spawn_root(root, waiter, workspace->arena.file);
	if (status == -EPERM)
		return error_set(error, -EPERM,
				 "a replay needs ptrace, which is not allowed here; "
				 "`tracestub --check` says more");
	if ((status = status ?: replace_memory(root, workspace)) < 0)
		return error_system(error, (int)status, "a process for replays cannot be made");
	if ((status = confine(root, workspace)) < 0)
		return error_system(error, (int)status,
				    "replays cannot be confined with seccomp here, so none is run");
	root->watchdog = &sandbox->watchdog;
	if ((status = watchdog_start(&sandbox->watchdog, memory_limit_for_replay())) < 0)
		return error_system(error, (int)status, "replays cannot be watched");
	return 0;
}

/* All the replicas are in the root's process group, which the filter does not let them leave. */
void sandbox_close(struct sandbox *sandbox)
{
	pid_t group = sandbox->root.pid;

	watchdog_stop(&sandbox->watchdog);
	if (group)
		kill(-group, SIGKILL);
	replica_kill(&sandbox->root);
	while (group && waitpid(-group, NULL, __WALL) > 0)
		continue;
}
