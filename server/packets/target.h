/*
 * What the packets for threads, registers, memory and resuming act on. A kind of target is one of
 * these tables. Each function returns zero or a negative errno, and may set the session's error.
 */
#pragma once

#include "server/objects/program_view.h"
#include "server/packets/thread_id.h"

struct breakpoint_actions;
struct packet;
struct session;

/* One part of a vCont packet. */
struct resume_action {
	struct thread_id id;
	enum resume_kind kind;
	struct range range;
	int signal;
};

typedef ARRAY(struct resume_action) resume_action_list;
typedef ARRAY(struct thread_id) thread_id_list;

/* Registers and memory are those of the thread that Hg chose. */
struct target {
	/* Replaces `id`, which may stand for any thread, by that of the first that it matches. */
	int (*find_thread)(struct session *session, struct thread_id *id);
	int (*list_threads)(struct session *session, thread_id_list *list);

	/* NULL, with the session's error set, if there are no registers to show. */
	const struct arch *(*register_layout)(struct session *session);
	/* -ENODATA for a register whose value is not known. */
	int (*read_register)(struct session *session, unsigned number, void *value);
	/* `values` holds whole registers, in order from number `first`. */
	int (*write_registers)(struct session *session, unsigned first,
			       const struct buffer *values);

	/* Returns how many bytes were read, which is fewer than `size` where the memory ends. */
	ssize_t (*read_memory)(struct session *session, addr_t address, void *data, size_t size);
	int (*write_memory)(struct session *session, addr_t address, const void *data, size_t size);

	/* Each thread takes the first action that matches it. Stops are reported later. */
	int (*resume)(struct session *session, const resume_action_list *actions);

	/* The memory of a thread's process and, unless that is NULL, its thread pointer. */
	int (*view_thread)(struct session *session, struct thread_id id, struct program_view *view,
			   addr_t *thread_pointer);

	/* The rest are optional, and replace what the live processes would do. */

	/*
	 * Sets a watchpoint, or a breakpoint if it has no kind, and takes `actions`; clears it if
	 * they are NULL. -EXDEV, with nothing taken, leaves it to the live process.
	 */
	int (*change_point)(struct session *session, struct watch watch,
			    struct breakpoint_actions *actions);
	int (*read_siginfo)(struct session *session, struct buffer *out);
	const char *(*thread_name)(struct session *session, pid_t tid);
	const struct packet *packets, *more_packets;
};

/* The processes as they are now. */
extern const struct target live_target;

/* A kind of target that only shows other data takes these from the live one. */
int live_find_thread(struct session *session, struct thread_id *id);
int live_list_threads(struct session *session, thread_id_list *list);
int live_view_thread(struct session *session, struct thread_id id, struct program_view *view,
		     addr_t *thread_pointer);
int live_resume(struct session *session, const resume_action_list *actions);
