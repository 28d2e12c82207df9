#include "server/tree/tree.h"

#include <errno.h>
#include <sys/wait.h>

#include "arch/syscalls.h"
#include "base/file.h"
#include "protocol/signals.h"
#include "server/process/breakpoint.h"
#include "server/process/event_queue.h"
#include "server/ptrace/request.h"
#include "server/ptrace/status.h"
#include "server/trace/loss.h"
#include "server/tree/faults.h"
#include "server/tree/release.h"

enum {
	LONGEST_COMMAND = 8 << 10 /* bytes; the rest is cut off */
};

static const struct range everything = { 0, UINT64_MAX };

struct member *tree_find(const struct tree *tree, pid_t pid)
{
	struct member *member;

	HASH_FIND_INT(tree->members, &pid, member);
	return member;
}

static void free_member(struct member *member)
{
	buffer_free(&member->command);
	array_free(&member->sites);
	array_free(&member->faults);
	free(member);
}

void tree_forget(struct tree *tree, pid_t pid)
{
	struct member *member = tree_find(tree, pid);

	archive_drop(tree->archive, pid);
	if (!member)
		return;
	if (tree->on_forget)
		tree->on_forget(tree->context, pid);
	HASH_DEL(tree->members, member);
	free_member(member);
}

static struct member *add_member(struct tree *tree, pid_t pid, pid_t parent)
{
	struct member *member = calloc(1, sizeof(*member));

	if (!member)
		return NULL;
	if (tree_find(tree, pid))
		tree_forget(tree, pid);
	member->pid = pid;
	member->parent = parent;
	HASH_ADD_INT(tree->members, pid, member);
	if (!HASH_ADDED(member)) {
		free(member);
		return NULL;
	}
	tree->born++;
	return member;
}

static void read_command(struct member *member, pid_t tid)
{
	buffer_clear(&member->command);
	file_read(&member->command, "/proc/%d/cmdline", tid);
	member->command.size = MIN(member->command.size, (size_t)LONGEST_COMMAND);
}

static void post(struct thread *thread, enum event_kind kind, int value)
{
	event_post(thread, (struct event){ .kind = kind, .value = value });
}

/* Only the root has the client's probes. A child with a history in the archive can lose nothing. */
static void on_birth(void *context, struct thread *thread)
{
	struct tree *tree = context;
	const struct member *parent = tree_find(tree, thread->parent->pid);
	struct process *process = thread->process;
	struct member *member;

	if (!parent || thread->pid == parent->pid ||
	    !(member = add_member(tree, thread->pid, parent->pid)))
		return;
	buffer_add(&member->command, parent->command.data, parent->command.size);
	process->catches.new_code = false;
	process->catches.losses = thread->recorder && !recorder_is_archived(thread->recorder);
	if (process->space != thread_space(thread->parent))
		breakpoints_forget_client(process->space);
	sites_inherit(member, parent, thread);
}

static void on_new_program(void *context, struct thread *thread)
{
	struct tree *tree = context;
	struct member *member = tree_find(tree, thread->pid);

	if (!member)
		return;
	read_command(member, thread->tracee.tid);
	member->sites.count = member->faults.count = 0;
	member->ending.is_known = false;
	if (member->pid == tree->root || member->is_reported || thread->process->catches.losses)
		post(thread, EVENT_EXEC, SIGTRAP);
	else if (!sites_watch(&tree->files, member, thread, everything))
		post(thread, EVENT_NEW_FILE, 0);
}

static void set_ending(struct member *member, bool is_signal, int value, pid_t tid)
{
	member->ending.is_known = true;
	member->ending.is_signal = is_signal;
	member->ending.value = value;
	member->ending.tid = tid;
}

bool tree_would_keep(const struct tree *tree, pid_t pid, bool is_signal, int value)
{
	const struct member *member = tree_find(tree, pid);
	bool is_root = pid == tree->root;

	if (tree->keep == KEEP_ALL || (is_root && tree->keep == KEEP_ROOT))
		return true;
	if (is_signal && value == SIGKILL)
		return true;
	return (is_signal || value != 0) && (is_root || (member && faults_are_open(member)));
}

static bool is_wanted(const struct tree *tree, const struct member *member)
{
	return tree_would_keep(tree, member->pid, member->ending.is_signal, member->ending.value);
}

/* A clone that shares its parent's memory counts as a thread here, but ends on its own. */
static bool can_end_process(const struct thread *thread)
{
	return thread->tracee.tid == thread->pid ||
	       status_read(thread->tracee.tid).pid == (uint64_t)thread->pid;
}

static bool is_from_timeout(const struct tree *tree, const siginfo_t *info, pid_t receiver)
{
	struct member *sender = info->si_code == SI_USER ? tree_find(tree, info->si_pid) : NULL;

	return sender && sender->pid != receiver && receiver != tree->root &&
	       signal_is_interrupt(info->si_signo) &&
	       strcmp(basename(buffer_string(&sender->command)), "timeout") == 0;
}

/* A time-out may send an interrupt to every process, and each must be seen before it acts on it. */
static void on_signal(void *context, struct thread *thread)
{
	struct tree *tree = context;
	struct member *member = tree_find(tree, thread->pid);
	siginfo_t info;
	bool is_fatal;

	if (!member || tracee_get_siginfo(&thread->tracee, &info) < 0 ||
	    thread_is_leak_checker(thread))
		return;
	is_fatal = status_is_fatal_signal(thread->tracee.tid, info.si_signo) &&
		   can_end_process(thread);
	if (signal_is_fault(info.si_signo) &&
	    (is_fatal || (info.si_signo != SIGTRAP && info.si_signo != SIGSYS)))
		faults_note_signal(member, thread, info.si_signo, is_fatal);
	if (is_fatal) {
		set_ending(member, true, info.si_signo, thread->tracee.tid);
		member->ending.is_time_out = is_from_timeout(tree, &info, member->pid);
	}
	if (is_fatal && (is_wanted(tree, member) || signal_is_interrupt(info.si_signo)))
		post(thread, EVENT_SIGNAL, info.si_signo);
	else if (signal_is_interrupt(info.si_signo))
		post(thread, EVENT_HANDLED_SIGNAL, info.si_signo);
}

static void on_hook_point(void *context, struct thread *thread)
{
	struct member *member = tree_find(context, thread->pid);
	const struct fault_site *site = member ? sites_find(member, thread) : NULL;

	if (site)
		faults_note_site(member, thread, site);
}

/* Where losses are caught, the end is reported as one of those. */
static void on_syscall_entry(struct tree *tree, struct member *member, struct thread *thread)
{
	const struct syscall_call *call = &thread->tracee.syscall;
	pid_t released = release_needed(thread);
	bool is_exit = syscall_identify(thread_arch(thread), call)->effect == SYSCALL_ENDS_PROCESS;

	if (released && tree_find(tree, released))
		post(thread, EVENT_RELEASE, released);
	if (!loss_ends_process(thread) || !can_end_process(thread))
		return;
	set_ending(member, !is_exit, is_exit ? (uint8_t)call->arguments[0] : SIGKILL,
		   thread->tracee.tid);
	if (is_wanted(tree, member) && !thread->process->catches.losses)
		post(thread, EVENT_LOSS, LOSS_PROCESS);
}

static void on_syscall_exit(struct tree *tree, struct member *member, struct thread *thread)
{
	const struct syscall_call *call = &thread->tracee.syscall;
	const struct syscall_info *info = syscall_identify(thread_arch(thread), call);
	addr_t result = (addr_t)tracee_syscall_result(&thread->tracee) &
			UINT64_MAX >> (64 - 8 * thread_arch(thread)->pointer_size);

	if (strstr(info->name, "sigreturn"))
		faults_note_sigreturn(member, thread);
	else if (syscall_maps_code_file(thread_arch(thread), call) && result > 0 &&
		 !sites_watch(&tree->files, member, thread, range_at(result, call->arguments[1])) &&
		 thread->event.kind != EVENT_NEW_CODE)
		post(thread, EVENT_NEW_FILE, 0);
}

static void on_syscall(void *context, struct thread *thread)
{
	struct member *member = tree_find(context, thread->pid);

	if (!member || thread_is_leak_checker(thread))
		return;
	if (thread->tracee.state == TRACEE_SYSCALL_ENTRY_STOP)
		on_syscall_entry(context, member, thread);
	else
		on_syscall_exit(context, member, thread);
}

/* The tree may be stopped and read before the kernel has finished with a process that was killed.
 */
static void on_exiting(void *context, struct thread *thread)
{
	struct member *member = tree_find(context, thread->pid);
	int status = member && !member->ending.is_known ? ptrace_event_id(thread->tracee.tid) : 0;

	if (member && WIFSIGNALED(status) && can_end_process(thread))
		set_ending(member, true, WTERMSIG(status), 0);
}

void tree_sift_exits(struct tree *tree)
{
	struct thread *thread, *next;

	DL_FOREACH_SAFE2(tree->tracer->events, thread, next, next_event) {
		bool is_signal = thread->event.kind == EVENT_PROCESS_KILLED;
		struct member *member = tree_find(tree, thread->pid);

		if (!member || (!is_signal && thread->event.kind != EVENT_PROCESS_EXITED))
			continue;
		if (!member->ending.is_known || member->ending.is_signal != is_signal ||
		    member->ending.value != thread->event.value)
			set_ending(member, is_signal, thread->event.value, 0);
		if (member->pid == tree->root || member->is_reported || is_wanted(tree, member))
			continue;
		event_discard(thread);
		tree_forget(tree, member->pid);
	}
}

void tree_note_report(struct tree *tree, const struct thread *thread)
{
	struct member *member = tree_find(tree, thread->pid);
	enum event_kind kind = thread->event.kind;

	if (member && kind != EVENT_NEW_FILE && kind != EVENT_HANDLED_SIGNAL &&
	    kind != EVENT_RELEASE)
		member->is_reported = true;
}

int tree_follow(struct tree *tree, struct process *root, enum tree_keep keep)
{
	const struct thread *thread = process_live_thread(root);
	struct member *member;

	if (!thread)
		return -ESRCH;
	if (!(member = add_member(tree, root->pid, 0)))
		return -ENOMEM;
	read_command(member, thread->tracee.tid);
	tree->root = root->pid;
	tree->keep = keep;
	root->catches.tree = true;
	tree->tracer->policy.execs = false;
	return 0;
}

void tree_end(struct tree *tree)
{
	while (tree->members)
		tree_forget(tree, tree->members->pid);
	site_files_free(&tree->files);
	tree->root = 0;
	tree->born = 0;
}

/* These come after the hooks that start a recording, and after the one that reports a loss. */
void tree_init(struct tree *tree, struct tracer *tracer, struct archive *archive)
{
	struct tracer_hooks *hooks = &tracer->hooks;
	struct hook *hook = tree->hooks;

	*tree = (struct tree){ .tracer = tracer, .archive = archive };
	hook_add(&hooks->thread_born, hook++, on_birth, tree);
	hook_add(&hooks->new_program, hook++, on_new_program, tree);
	hook_add(&hooks->signal_stop, hook++, on_signal, tree);
	hook_add(&hooks->hook_point, hook++, on_hook_point, tree);
	hook_add(&hooks->syscall_stop, hook++, on_syscall, tree);
	hook_add(&hooks->thread_exiting, hook, on_exiting, tree);
}
