#include "client/replay/report.h"

#include "base/clock.h"
#include "base/log.h"
#include "client/export/summary.h"
#include "client/export/thread_summary.h"
#include "client/replay/playback.h"

enum {
	REACH = 1000 * 1000,	  /* instructions of each thread */
	LONGEST_WAIT = 20 * 1000, /* milliseconds, for all the processes together */
};

/* The stack is in the snapshot, so a summary can do without a replay. */
static void play_last_calls(struct recording *recording, struct recorded_process *process,
			    uint64_t deadline)
{
	struct playback_request request = { REACH, process->replay.opening, .stays_near = true,
					    .deadline = deadline };
	struct replayer replayer;
	struct error error;
	int status = replayer_open(
			     &replayer,
			     &(struct replay_source){ recording, process, .timeout = LONGEST_WAIT },
			     &error)
			     ?: playback_run(&replayer, process, &request, &error);

	replayer_close(&replayer);
	if (status < 0)
		log_notice("warning: the last calls of process %d are left out: %s", process->pid,
			   status == -ETIMEDOUT
				   ? "the replay takes long; `tracectl log` waits for it"
				   : error.text);
}

int report_print(struct recording *recording, FILE *file, bool is_json, struct error *error)
{
	uint64_t deadline = remote_deadline(LONGEST_WAIT);

	array_for_each(process, &recording->processes)
		if ((*process)->replay.file && clock_now() < deadline &&
		    summary_lists(recording, *process) && summary_details(recording, *process))
			play_last_calls(recording, *process, deadline);
	return summary_print(recording, file, is_json, error);
}
