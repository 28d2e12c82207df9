#include "server/process/family.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "server/process/breakpoint.h"
#include "server/process/detach.h"
#include "server/process/fence.h"
#include "server/process/registers.h"
#include "server/process/resume.h"
#include "server/process/tracer.h"
#include "server/process/waypoint.h"

/* ptrace names a clone by its exit signal, which says nothing sure about what it shares. */
static bool shares_memory(struct thread *parent, enum stop_kind kind)
{
	struct syscall_call call = thread_syscall(parent);
	uint64_t flags = call.arguments[0];

	if (!thread_arch(parent)->is_native ||
	    (call.number != SYS_clone && call.number != SYS_clone3))
		return kind != STOP_FORK;
	if (call.number == SYS_clone3)
		space_read(thread_space(parent), call.arguments[0], &flags, sizeof(flags));
	return flags & CLONE_VM;
}

/* The space that the parent's new child runs in, with a reference for the caller. */
static struct space *space_of_child(struct thread *parent, pid_t tid, bool shares)
{
	struct space *space;

	if (shares)
		return space_retain(thread_space(parent));
	space = space_open(parent->tracer, tid);
	if (space) {
		space->arch = thread_arch(parent);
		breakpoints_inherit(space, thread_space(parent));
		detours_erase(space, thread_space(parent));
	}
	return space;
}

static struct thread *adopt(struct process *process, const struct stop *first)
{
	struct thread *child = process ? thread_create(process, first->tid) : NULL;

	if (!child) {
		log_notice("cannot follow new thread %d: %s", first->tid, strerror(errno));
		thread_ptrace(first->tid, PTRACE_DETACH, 0, 0);
		if (process && !process->threads)
			process_destroy(process, NULL);
		return NULL;
	}
	thread_set_state(child, THREAD_STOPPED);
	child->is_interrupting = false;
	/* AArch64 copies the debug registers' settings; this has them written afresh. */
	child->watch_generation = thread_space(child)->watch_generation ? UINT_MAX : 0;
	return child;
}

/*
 * GDB takes every clone for a thread, even one with a copy of the memory. It could never remove a
 * breakpoint from that copy, so the copy has none.
 */
static void give_own_space(struct thread *child, struct thread *parent, bool shares)
{
	child->own_space = space_of_child(parent, child->tid, shares);
	if (child->own_space)
		breakpoints_forget_client(child->own_space);
}

static void on_new_thread(struct thread *parent, const struct stop *first, bool shares)
{
	struct thread *child = adopt(parent->process, first);

	if (!child)
		return;
	if (!shares || parent->own_space)
		give_own_space(child, parent, shares);
	child->is_unannounced = parent->reports_clones;
	if (!child->is_unannounced)
		thread_set_wish(child, (struct wish){ .kind = WISH_RUN });
	if (parent->process->is_leaving) {
		detach_straggler(child);
		return;
	}
	child->parent = parent;
	if (shares)
		hook_call(&child->tracer->hooks.thread_born, child);
	child->parent = NULL;
	if (parent->reports_clones)
		event_post(parent, (struct event){ .kind = EVENT_CLONE, .value = child->tid });
	else if (parent->tracer->policy.thread_events)
		event_post(child, (struct event){ .kind = EVENT_THREAD_CREATED, .value = SIGTRAP });
}

static struct process *create_child_process(struct thread *parent, pid_t pid, bool shares)
{
	struct space *space = space_of_child(parent, pid, shares);
	struct process *process = space ? process_create(parent->tracer, pid, space) : NULL;

	if (process) {
		process->was_attached = parent->process->was_attached;
		process->caught_syscalls = parent->process->caught_syscalls;
		process->sigtrap = parent->process->sigtrap;
		process->is_unannounced = true;
	}
	return process;
}

static void on_new_process(struct thread *parent, const struct stop *first, bool shares)
{
	const struct tracer_policy *policy = &parent->tracer->policy;
	struct thread *child = adopt(create_child_process(parent, first->tid, shares), first);

	if (!child)
		return;
	if ((parent->in_vfork ? policy->vforks : policy->forks) && !parent->process->is_leaving)
		event_post(parent,
			   (struct event){ .kind = parent->in_vfork ? EVENT_VFORK : EVENT_FORK,
					   .value = child->tid });
	else
		detach_child(child->process, parent);
}

void family_on_birth(struct thread *parent, enum stop_kind kind)
{
	pid_t tid = thread_event_id(parent->tid);
	bool shares = shares_memory(parent, kind);
	struct stop first;

	parent->in_vfork = kind == STOP_VFORK;
	if (tid == 0 || !wait_for_newborn(&parent->tracer->waiter, tid, &first) ||
	    stop_is_death(&first))
		return;
	if (kind == STOP_CLONE || (shares && !parent->in_vfork))
		on_new_thread(parent, &first, shares);
	else
		on_new_process(parent, &first, shares);
}

void family_on_vfork_done(struct thread *parent)
{
	parent->in_vfork = false;
	space_release_claim(parent);
	if (parent->tracer->policy.vforks)
		event_post(parent, (struct event){ .kind = EVENT_VFORK_DONE, .value = SIGTRAP });
}

/* The kernel has ended every other thread, and given the survivor the leader's id. */
static struct thread *keep_survivor(struct thread *leader)
{
	struct tracer *tracer = leader->tracer;
	struct thread *survivor = thread_find(tracer, thread_event_id(leader->tid)), *thread, *next;
	pid_t pid = leader->tid;

	if (!survivor)
		survivor = leader;
	DL_FOREACH(survivor->process->threads, thread)
		if (thread != survivor)
			thread_set_state(thread, THREAD_EXITING);
	DL_FOREACH_SAFE(survivor->process->threads, thread, next)
		if (thread != survivor)
			thread_destroy(thread, NULL);
	HASH_DEL(tracer->threads, survivor);
	survivor->tid = pid;
	HASH_ADD_INT(tracer->threads, tid, survivor);
	return survivor;
}

static int replace_space(struct thread *thread)
{
	struct space *space = space_open(thread->tracer, thread->tid);

	if (!space)
		return -errno;
	fence_remove(thread);
	space_release_claim(thread);
	space_release(thread->process->space);
	thread->process->space = space;
	thread->watch_generation = 0;
	waypoints_forget(thread);
	thread->process->sigtrap =
		(struct sigtrap_action){ .paid_until = thread->process->sigtrap.paid_until };
	thread->passing.pc = thread->detour = thread->suspended_passes.count = 0;
	return process_detect_arch(thread);
}

void family_on_exec(struct thread *thread)
{
	int status;

	/* A process that only shared the memory; it has left our breakpoints behind with it. */
	if (thread->tid != thread->pid) {
		thread_ptrace(thread->tid, PTRACE_DETACH, 0, 0);
		thread_destroy(thread, NULL);
		return;
	}
	thread = keep_survivor(thread);
	event_discard(thread);
	registers_forget(thread);
	thread_set_state(thread, THREAD_STOPPED);
	status = replace_space(thread);
	if (status < 0) {
		log_notice("cannot follow process %d into its new program: %s", thread->pid,
			   process_strerror(status));
		thread_ptrace(thread->tid, PTRACE_DETACH, 0, 0);
		process_destroy(thread->process, NULL);
		return;
	}
	/* Only past the end of the system call are the registers the new program's own. */
	thread->has_new_image = thread->in_syscall = thread->is_interrupting = true;
	thread->step_is_pending = false;
	thread->motion = MOTION_SYSCALL;
	resume_now(thread, PTRACE_SYSCALL, 0);
}

void family_finish_exec(struct thread *thread)
{
	thread->has_new_image = false;
	thread->owes_exec_return =
		!thread->process->caught_syscalls.losses &&
		syscall_set_has(&thread->process->caught_syscalls, thread->syscall_number);
	if (thread->engine)
		thread->engine->exec(thread->engine, thread);
	if (thread->tracer->policy.execs)
		event_post(thread, (struct event){ .kind = EVENT_EXEC, .value = SIGTRAP });
	else if (thread->wish.kind == WISH_STEP)
		event_post(thread, (struct event){ .kind = EVENT_STEP, .value = SIGTRAP });
}

/* A leader is reaped after its threads. Any that still run are clones with a life of their own. */
static void end_process(struct thread *last, const struct event *farewell)
{
	struct process *process = last->process;

	thread_set_state(last, THREAD_EXITING);
	if (!process_live_thread(process)) {
		process_destroy(process, farewell);
		return;
	}
	thread_destroy(last, farewell);
	detach_survivors(process);
}

void family_on_death(struct thread *thread, const struct stop *stop)
{
	struct process *process = thread->process;
	struct event farewell = { .kind = EVENT_THREAD_EXITED, .value = stop->value };
	bool is_told = process_is_visible(process);

	detach_unannounced_child(thread);
	if (stop->kind == STOP_EXITING) {
		/* A leader that exits early is not reaped until its last sibling is. */
		event_discard(thread);
		thread_set_state(thread, THREAD_EXITING);
	} else if (thread->tid == process->pid || !process->threads->next) {
		farewell.kind =
			stop->kind == STOP_EXITED ? EVENT_PROCESS_EXITED : EVENT_PROCESS_KILLED;
		end_process(thread, is_told ? &farewell : NULL);
	} else {
		is_told &= thread->reports_exit || thread->tracer->policy.thread_events;
		thread_destroy(thread, is_told ? &farewell : NULL);
	}
}
