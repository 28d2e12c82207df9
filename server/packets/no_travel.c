/* In place of travel.c, in a stub that has no code for time travel on its CPU. */
#include "server/packets/dispatch.h"
#include "server/packets/travel.h"

#define REASON "time travel needs a stub for x86-64 that was built with the translator"

const char travel_features[] = "";

static int refuse(struct session *session, struct scanner *args UNUSED, struct buffer *reply UNUSED)
{
	return error_set(&session->error, -ENOTSUP, REASON);
}

const struct packet travel_packets[] = { { 0 } };
const struct packet saving_packets[] = { { "QRecordTree", refuse }, { 0 } };
const struct packet saved_packets[] = { { "QReplayImage", refuse }, { "vReplay", refuse }, { 0 } };

int travel_on_new_process(struct session *session, struct process *process UNUSED)
{
	return session->options->time_travel ? error_set(&session->error, -ENOTSUP, REASON) : 0;
}

bool travel_before_resume(struct session *session UNUSED, const resume_action_list *actions UNUSED)
{
	return false;
}

void travel_note_registers(struct thread *thread UNUSED)
{
}

int travel_check_non_stop(struct session *session UNUSED)
{
	return 0;
}

void travel_forget_process(struct session *session UNUSED, pid_t pid UNUSED)
{
}

int travel_command(struct session *session UNUSED, const char *argument UNUSED, struct buffer *out)
{
	buffer_add_string(out, "Refused: " REASON ".\n");
	return -ENOTSUP;
}

int travel_command_when(struct session *session, const char *argument, struct buffer *out)
{
	return travel_command(session, argument, out);
}

int travel_command_goto(struct session *session, const char *argument, struct buffer *out)
{
	return travel_command(session, argument, out);
}
