/* All that packets act on. `client` starts afresh with each connection; the rest outlives it. */
#pragma once

#include "base/error.h"
#include "server/objects/program_view.h"
#include "server/options.h"
#include "server/packets/lldb_trace.h"
#include "server/packets/program.h"
#include "server/packets/target.h"
#include "server/process/attach.h"
#include "server/trace/archive.h"
#include "server/trace/process_trace.h"
#include "server/tracepoint/experiment.h"
#include "server/tree/tree.h"
#include "transport/hostio.h"
#include "transport/link.h"
#include "transport/transfer.h"

/* What the client said that it understands. */
struct features {
	bool multiprocess, swbreak, hwbreak, no_resumed, register_descriptions, single_argument;
	bool memory_tags, thread_options, error_messages;
	bool is_lldb, error_strings, threads_in_stops;
};

struct client {
	const struct target *target;
	struct features features;
	bool is_extended, is_non_stop;
	struct thread_id general, resumed; /* as set by Hg and Hc */

	struct hold all_stop;	/* while the other threads are stopped for a stop reply */
	bool awaits_stop;	/* in all-stop mode, a resume packet has had no reply yet */
	bool wants_interrupt;	/* it has sent Ctrl-C and has seen no SIGINT since */
	bool has_just_attached; /* in non-stop mode, and it has resumed nothing since */
	bool has_resumed;	/* something has run since it was last told that nothing does */
	struct {
		bool is_open;	 /* it has had a notification and has not drained the queue */
		bool ends_early; /* the next vStopped ends the series, whatever is queued */
		pid_t tid, child;
	} unacknowledged;

	thread_id_list thread_list;
	size_t threads_listed; /* of those, by qfThreadInfo and qsThreadInfo */
	struct transfer transfer;
	struct hostio hostio;
	struct trace_request btrace[2];	     /* by enum trace_format */
	struct trace_request last_recording; /* zeroed if there was none, or the client ended it */
	struct lldb_snapshot lldb_snapshot;
	uint64_t traceframe; /* the serial of the one that is the target, if one is */
	struct {
		struct buffer lines;
		struct scanner rest;
	} upload; /* what qTsP or qTsV has left to give */
};

/*
 * `args` is what follows the packet's name. Returns zero to send `reply`, REPLY_NONE,
 * REPLY_DEFERRED or a negative errno; -EINVAL means malformed. An empty reply means that the packet
 * is unknown.
 */
typedef int packet_handler(struct session *session, struct scanner *args, struct buffer *reply);

/* The packet that is being answered. */
struct request {
	const char *name;
	packet_handler *handle; /* NULL once it has been */
	struct scanner args;
	struct hold hold; /* released with the reply */
	struct attachment attachment;
};

/* How a session calls time travel, once that has been used. */
struct travel_calls {
	/* Sends what is due to a client that awaits a stop. True if no other may be reported now.
	 */
	bool (*send_due)(struct session *session);
	void (*before_access)(struct session *session, addr_t address);
	void (*forget_client)(struct session *session);
	void (*end)(struct session *session);
};

struct session {
	const struct options *options;
	struct link link;
	struct client client;
	struct tracer tracer;
	struct tracing tracing;
	struct archive archive;
	struct tree tree;
	struct process_trace process_trace;
	struct experiment experiment;
	struct program program;
	struct hook loss_hook, program_hook;
	struct request request;
	struct travel_session *travel; /* NULL until time travel is first used */
	const struct travel_calls *travel_calls;

	struct error error; /* why the current packet failed, if that takes words */
	struct buffer reply;
	pid_t last_detached; /* a launched program that runs on */
	bool can_have_another_client;
	bool wants_exit, wants_disconnect;
};

void session_init(struct session *session, const struct options *options);

/* Whether a reply is deferred. */
static inline bool session_is_busy(const struct session *session)
{
	return session->request.handle != NULL;
}

/*
 * Each keeps some threads stopped until the present packet is answered: the one that Hg chose,
 * those of its process, or all. While it is false, the handler must return REPLY_DEFERRED.
 */
bool session_hold_thread(struct session *session);
bool session_hold_process(struct session *session);
bool session_hold_all(struct session *session);

/* The thread that Hg chose, if it is stopped. Else NULL, with the session's error set. */
struct thread *session_stopped_thread(struct session *session);

/* The thread that Hg chose, or NULL. */
struct thread *session_thread(struct session *session);

/* The process that Hg chose, even if that thread has ended. Else NULL, with the error set. */
struct process *session_process(struct session *session);

/* Of that process, or of a saved history's. Else NULL, with the error set. */
const struct arch *session_arch(struct session *session);

/* A thread that can stand for that process, or NULL. */
struct thread *session_live_thread(struct session *session);

/* The memory that the chosen thread sees. Else NULL, with the error set. */
struct space *session_space(struct session *session);

void session_select(struct session *session, const struct thread *thread);

/* How many of the architecture's registers this client expects in `g`. */
unsigned session_register_count(const struct session *session, const struct arch *arch);

/* The process that Hg chose, as the target shows it to the object readers. */
int session_view(struct session *session, struct program_view *view);

/* The thread's program, for the object readers. */
struct program_view session_view_of(struct thread *thread);

/* Removes all that the client put into the programs, and stops them for the next one. */
void session_forget_client(struct session *session);

/*
 * In place of a detach, sets the process running for the sake of tracepoints or breakpoint commands
 * that are to outlive the client. False if it has none. The caller holds the process.
 */
bool session_keep_running(struct session *session, struct process *process);

void session_free(struct session *session);
