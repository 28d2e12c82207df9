/* Adding to the history. All of this needs the turn to be free, or held by the caller's thread. */
#pragma once

#include "server/travel/recording.h"

/* Tells the user, at the stub's terminal and in the debugger. */
void recording_say(struct recording *recording, const char *format, ...) PRINTF_LIKE(2);

/* Drops the history, and says why. A new one begins before the program's next instruction. */
void recording_start_afresh(struct recording *recording, const char *reason);

/* Starts afresh unless `is_done`, as something could not be logged for want of memory. */
void recording_expect(struct recording *recording, bool is_done);

struct travel_thread *member_of(const struct thread *thread);

/* A stopped thread's registers. False if it has been killed. */
bool member_read_general(struct travel_thread *member, struct general *general);
struct blob *member_read_extended(struct travel_thread *member);

/* Takes the event. One that ticks makes its thread the one that runs. */
void log_event(struct recording *recording, struct travel_event *event);
void log_turn(struct travel_thread *member);

/* Has replays check the running thread's registers here. */
void log_check(struct recording *recording);

/* Logs an event that gives the thread the registers that it has now. */
void log_state(struct travel_thread *member, struct travel_event *event, bool with_extended);

/* Adds the program's present bytes in `range` to an event. */
void log_add_patch(struct recording *recording, struct travel_event *event, struct range range);

/* Notes a new mapping of a held file, or of none, if that changes which file's code is there. */
void log_placement(struct recording *recording, const struct mapping *mapping, unsigned file);

/* Moves the clock on to `clock`, and takes the inputs that the thread has logged until then. */
void log_progress(struct travel_thread *member, uint64_t clock);

/* Logs whatever has changed a stopped thread's registers since it last ran. */
void log_edits(struct travel_thread *member);

/* The program's loads from its rseq area are logged anyway. This shows a stop as it was seen. */
void log_rseq_fields(struct travel_thread *member);
