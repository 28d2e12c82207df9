#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "client/capture/capture.h"
#include "client/capture/local.h"
#include "client/capture/supervisor.h"
#include "client/capture/tree.h"
#include "client/export/hits.h"
#include "client/record_options.h"
#include "client/recording/storage.h"
#include "client/replay/report.h"

enum {
	PROGRESS_PERIOD = 1000 * 1000 * 1000 /* nanoseconds */
};

/* Unless the user chose, a name that nothing has yet. */
static int create_folder(const struct record_options *options, struct folder *folder,
			 struct error *error)
{
	const char *stem = options->program ? basename(options->program[0]) : "program";
	struct buffer name = { 0 };
	int status = -EEXIST;

	if (options->folder)
		return folder_create(folder, options->folder, error);
	for (unsigned number = 1; status == -EEXIST; number++) {
		buffer_clear(&name);
		buffer_printf(&name, number == 1 ? "%s.trace" : "%s-%u.trace", stem, number);
		status = folder_create(folder, buffer_string(&name), error);
	}
	buffer_free(&name);
	return status;
}

static int take_process(const struct record_options *options, struct target *target,
			const struct supervised *supervised, struct error *error)
{
	int status = options->remote.address ? remote_open(&target->remote, &options->remote, error)
					     : local_start_stub(&target->remote, options->recorder,
								options->remote.timeout, error);

	if (status < 0 || (status = target_greet(target, error)) < 0)
		return status;
	if (options->attach_pid)
		return target_attach(target, options->attach_pid, error);
	if (!options->program)
		return target_adopt(target, error);
	if (options->remote.address)
		return target_run(target, options->program, error);
	return local_attach_program(target, supervised->program, supervised->program_fd, error);
}

/* A stub that has failed is not asked again; hanging up makes it let the program go. */
static int record(const struct record_options *options, struct supervised *supervised,
		  struct recording *recording, struct error *error)
{
	struct target target = { .remote.fd = -1, .is_local = !options->remote.address };
	struct stop_reply stop = { 0 };
	struct error ignored;
	int status = take_process(options, &target, supervised, error)
			     ?: tree_follow(&target, options->capture.keep, error);
	pid_t root = target.pid;

	if (supervised->program) {
		status = status
				 ?: local_start_program(&target, supervised->program_fd,
							options->program[0], &stop, error);
		close(supervised->program_fd);
	}
	status = status
			 ?: capture_run(&target, &stop, &options->capture, &supervised->interrupt,
					recording, error);
	if (status == -ECANCELED && options->program)
		remote_order(&target.remote, &ignored, "vKill;%x", (unsigned)root);
	remote_close(&target.remote);
	interrupt_release_program(&supervised->interrupt);
	buffer_free(&target.program);
	return status;
}

/* A plain status from the root explains itself. */
static bool needs_summary(const struct recording *recording)
{
	array_for_each(process, &recording->processes)
		if ((*process)->failure != FAILURE_NONE && ((*process)->failure != FAILURE_STATUS ||
							    (*process)->ending.kind != ENDING_EXIT))
			return true;
	return recording->untraced.count > 0 || recording->dropped_processes > 0;
}

/* The summary needs nothing on disk, so it is printed even if the recording cannot be saved. */
static int save_and_summarize(struct recording *recording, enum tree_keep keep, struct error *error)
{
	bool is_wanted = keep != KEEP_FAILED || recording_has_failure(recording);
	int status = is_wanted ? recording_save(recording, error) : 0;
	uint64_t others = recording->other_processes;
	struct error cause;

	if (needs_summary(recording)) {
		if (report_print(recording, stderr, false, &cause) < 0)
			log_notice("warning: %s", cause.text);
	} else if (is_wanted && others > 0) {
		log_notice("%" PRIu64 " other %s, and did not fail", others,
			   others == 1 ? "process ran" : "processes ran");
	}
	hits_tell_of_loss(recording);
	if (status == 0 && is_wanted)
		log_notice("the recording is in %s", recording->folder.path);
	if (status == 0 && recording_has_replay(recording))
		log_notice("it holds the program's memory, environment and input, with any secrets "
			   "in them; share it with that in mind");
	return status;
}

static int exit_status_of(const struct ending *ending)
{
	return ending->kind == ENDING_SIGNAL ? EXIT_SIGNALLED + ending->value : ending->value;
}

/* A command that reaches a remote stub may need the terminal, and so the foreground group. */
static int run_recorder(void *context, struct supervised *supervised)
{
	struct record_options *options = context;
	struct recording recording = { 0 };
	struct error error;
	int status;

	if (!options->remote.address) {
		setpgid(0, 0); /* to outlive a SIGKILL to the job's group */
		signal(SIGTTOU, SIG_IGN);
	}
	status = create_folder(options, &recording.folder, &error)
			 ?: record(options, supervised, &recording, &error);
	/* A job that passes may crash processes on purpose, as death tests do. */
	if (status == 0 &&
	    (!options->repeats || recording_root(&recording)->failure != FAILURE_NONE))
		status = save_and_summarize(&recording, options->capture.keep, &error);
	if (status < 0)
		log_notice("%s", error.text);
	else if (!supervised->program)
		status = exit_status_of(&recording_root(&recording)->ending);
	recording_close(&recording);
	if (status == -ECANCELED && supervised->program)
		return EXIT_CANCELLED;
	return status < 0 ? EXIT_TROUBLE : status;
}

static int run_once(struct record_options *options, bool *is_interrupted, struct error *error)
{
	return supervise(options->remote.address ? NULL : options->program, run_recorder, options,
			 is_interrupted, error);
}

/* The program writes to the terminal too, so progress takes whole lines. */
static int run_until_failure(struct record_options *options, struct error *error)
{
	uint64_t next_word = isatty(STDERR_FILENO) ? 0 : UINT64_MAX, run = 0;
	bool is_interrupted = false;
	int status = 0;

	while (status == 0 && !is_interrupted && run < options->repeats) {
		run++;
		if (clock_now() >= next_word) {
			log_notice("run %" PRIu64 " of %" PRIu64, run, options->repeats);
			next_word = clock_now() + PROGRESS_PERIOD;
		}
		status = run_once(options, &is_interrupted, error);
	}
	if (status == 0 && !is_interrupted)
		log_notice("%" PRIu64 " %s, and none failed", run, run == 1 ? "run" : "runs");
	else if (status >= 0)
		log_notice("stopped at run %" PRIu64 " of %" PRIu64, run, options->repeats);
	return status;
}

static int run_record(int argc, char **argv, struct error *error)
{
	struct record_options options;
	int status;

	record_options_parse(&options, argc, argv);
	status = options.repeats ? run_until_failure(&options, error)
				 : run_once(&options, &(bool){ false }, error);
	record_options_free(&options);
	return status;
}

const struct command record_command = { "record", "Record a program until it crashes or ends",
					run_record };
