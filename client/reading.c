#include "client/reading.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/number.h"
#include "client/export/ending.h"
#include "client/export/listing.h"
#include "client/recording/storage.h"

enum {
	OPTION_AFTER_FAULT = 0x2000,
	OPTION_AROUND,
	OPTION_BEFORE,
	OPTION_DEPTH,
	OPTION_FOLD,
	OPTION_MODULE,
	OPTION_PID,
	OPTION_THREAD,
};

enum {
	DEFAULT_REACH =
		100 * 1000 * 1000 /* instructions of each thread; a default buffer holds as many */
};

static const struct argp_option options[] = {
	{ "pid", OPTION_PID, "PID", 0, "Only the process with this id", 0 },
	{ "thread", OPTION_THREAD, "TID", 0, "Only the thread with this id", 0 },
	{ "last", 'n', "N", 0, "Only the last N entries of each thread", 0 },
	{ "depth", OPTION_DEPTH, "N", 0, "Only N levels of calls", 0 },
	{ "around", OPTION_AROUND, "FUNCTION", 0,
	  "Only the calls of this function, with their callers and all that they call", 0 },
	{ "module", OPTION_MODULE, "NAME", 0,
	  "Only the code of this program or library; may be a glob, and may be repeated", 0 },
	{ "fold-system", OPTION_FOLD, NULL, 0,
	  "Leave out what goes on inside system libraries and language runtimes", 0 },
	{ "after-fault", OPTION_AFTER_FAULT, NULL, 0,
	  "The history at the process's end, with any crash handler, not at its fault", 0 },
	{ "before", OPTION_BEFORE, "MOMENT", 0,
	  "In a --time-travel recording, end at this moment, as --writes and GDB's 'monitor when' "
	  "give it",
	  0 },
	{ 0 },
};

static uint64_t parse_positive(const char *text, uint64_t most, const char *complaint,
			       struct argp_state *state)
{
	uint64_t number = 0;

	if (!number_parse(text, most, &number) || number == 0)
		argp_error(state, "%s, not '%s'", complaint, text);
	return number;
}

error_t reading_parse_path(int key, const char *text, struct argp_state *state, const char **path)
{
	if (key == ARGP_KEY_NO_ARGS)
		argp_error(state, "give the folder of a recording");
	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	if (*path)
		argp_error(state, "give only one recording");
	*path = text;
	return 0;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct reading *reading = state->input;
	struct selection *selection = &reading->selection;

	switch (key) {
	case OPTION_PID:
		reading->pid =
			(pid_t)parse_positive(text, INT32_MAX, "--pid takes a process's id", state);
		return 0;
	case OPTION_THREAD:
		reading->tid = (pid_t)parse_positive(text, INT32_MAX,
						     "--thread takes a thread's id", state);
		return 0;
	case 'n':
		reading->last =
			parse_positive(text, UINT64_MAX, "--last takes a number from 1 up", state);
		return 0;
	case OPTION_DEPTH:
		selection->depth =
			parse_positive(text, UINT64_MAX, "--depth takes a number from 1 up", state);
		return 0;
	case OPTION_AROUND:
		if (selection->around)
			argp_error(state, "give --around only once; it takes a glob");
		selection->around = text;
		return 0;
	case OPTION_MODULE:
		if (!array_push(&selection->modules, text))
			argp_failure(state, EXIT_TROUBLE, ENOMEM, "--module");
		return 0;
	case OPTION_FOLD:
		selection->folds_system = true;
		return 0;
	case OPTION_BEFORE:
		reading->before =
			parse_positive(text, UINT64_MAX, "--before takes a moment", state);
		return 0;
	case OPTION_AFTER_FAULT:
		reading->is_after_fault = true;
		return 0;
	default:
		return reading_parse_path(key, text, state, &reading->path);
	}
}

const struct argp reading_argp = { .options = options, .parser = parse_option };

/* Takes over `known`, which lists what there is instead. */
static int refuse(struct error *error, const char *kind, const char *wanted, struct buffer *known)
{
	error_set(error, -ESRCH, "the recording has no %s %s; it has:%s", kind, wanted,
		  buffer_string(known));
	buffer_free(known);
	return -ESRCH;
}

static int refuse_id(const struct reading *reading, struct error *error)
{
	struct buffer known = { 0 };
	char wanted[16];

	array_for_each(thread, &reading->recording.threads)
		if (reading->tid && (!reading->pid || (*thread)->process->pid == reading->pid))
			buffer_printf(&known, " %d", (*thread)->tid);
	snprintf(wanted, sizeof(wanted), "%d", known.size > 0 ? reading->tid : reading->pid);
	if (known.size > 0)
		return refuse(error, "thread", wanted, &known);
	array_for_each(process, &reading->recording.processes)
		buffer_printf(&known, " %d", (*process)->pid);
	return refuse(error, "process", wanted, &known);
}

static int check_module(const struct recording *recording, const char *wanted, struct error *error)
{
	struct buffer known = { 0 };

	array_for_each(image, &recording->images)
		if (module_name_matches(wanted, *image))
			return 0;
	array_for_each(image, &recording->images)
		buffer_printf(&known, " %s", basename((*image)->path));
	return refuse(error, "module", wanted, &known);
}

/* Makes each thread's later history its only one, with an end that is the process's own. */
static int turn_to_after_fault(struct recording *recording, struct error *error)
{
	bool has_any = false;

	array_for_each(thread, &recording->threads) {
		const struct saved_history *replay = &(*thread)->process->replay;
		piece_list earlier = (*thread)->pieces;

		has_any |= (*thread)->later_pieces.count > 0 || replay->opening < replay->last;
		(*thread)->pieces = (*thread)->later_pieces;
		(*thread)->later_pieces = earlier;
		(*thread)->fault.kind = FAULT_NONE;
		(*thread)->process->faulting_thread = NULL;
	}
	return has_any ? 0
		       : error_set(error, -ENOENT, "the recording has nothing from after a fault");
}

static int compare_threads(const void *a, const void *b)
{
	struct recorded_thread *const *left = *(struct recorded_thread *const *const *)a,
				      *const *right = *(struct recorded_thread *const *const *)b;

	return order_of((*left)->process->index, (*right)->process->index)
		       ?: order_of((uintptr_t)left, (uintptr_t)right);
}

static int choose_threads(struct reading *reading, struct error *error)
{
	ARRAY(struct recorded_thread **) slots = { 0 };
	bool has_memory = true, is_known = !reading->pid && !reading->tid;

	array_for_each(thread, &reading->recording.threads) {
		if ((reading->pid && (*thread)->process->pid != reading->pid) ||
		    (reading->tid && (*thread)->tid != reading->tid))
			continue;
		is_known = true;
		if (!reading->is_after_fault || (*thread)->pieces.count > 0)
			has_memory &= array_push(&slots, thread);
	}
	array_sort(&slots, compare_threads);
	array_for_each(slot, &slots)
		has_memory &= array_push(&reading->threads, **slot);
	array_free(&slots);
	if (!has_memory)
		return error_no_memory(error);
	return is_known ? 0 : refuse_id(reading, error);
}

uint64_t reading_end(const struct reading *reading, const struct recorded_process *process)
{
	const struct saved_history *replay = &process->replay;

	return reading->before ?: reading->is_after_fault ? replay->last : replay->opening;
}

/* A history that is cut short does not end with the process's fault, or with its end. */
static void forget_ending(struct recording *recording, struct recorded_process *process)
{
	process->faulting_thread = NULL;
	process->ending = (struct ending){ 0 };
	array_for_each(thread, &recording->threads)
		if ((*thread)->process == process)
			(*thread)->fault.kind = FAULT_NONE;
}

static int play(struct reading *reading, struct recorded_process *process, struct error *error)
{
	struct replay_source source = { &reading->recording, process,
					.timeout = REPLAYER_PATIENCE };
	struct playback_request request = { reading->needs_no_pieces ? 0
					    : reading->plays_all
						    ? UINT64_MAX
						    : MAX(reading->last, (uint64_t)DEFAULT_REACH),
					    reading_end(reading, process), reading->tid,
					    .probes = reading->probes.count > 0 ? &reading->probes
										: NULL };
	struct replayer replayer;
	int status;

	if (!request.reach && !request.probes)
		return 0;
	status = replayer_open(&replayer, &source, error)
			 ?: playback_run(&replayer, process, &request, error);
	replayer_close(&replayer);
	if (reading->before)
		forget_ending(&reading->recording, process);
	return status;
}

/* Each process has a clock of its own. */
static int play_all(struct reading *reading, struct error *error)
{
	struct recording *recording = &reading->recording;
	int status;

	if (!recording_has_replay(recording))
		return reading->before || reading->probes.count > 0
			       ? error_set(error, -ENOTSUP,
					   "--%s needs a history that was made with --time-travel, "
					   "and the recording has none",
					   reading->before ? "before" : "probe")
			       : 0;
	if (reading->before && !reading->pid)
		reading->pid = recording_choose_process(recording)->pid;
	status = playback_check_probes(recording, &reading->probes, error);
	array_for_each(process, &recording->processes)
		if (status == 0 && (*process)->replay.file &&
		    (!reading->pid || (*process)->pid == reading->pid))
			status = play(reading, *process, error);
	return status;
}

int reading_open(struct reading *reading, struct error *error)
{
	struct selection *selection = &reading->selection;
	int status = recording_open(&reading->recording, reading->path, error);

	reading->decoder.recording = &reading->recording;
	reading->decoder.on_progress = listing_show_progress;
	if (status == 0 && selection->around &&
	    !name_pattern_init(&selection->pattern, selection->around))
		status = error_no_memory(error);
	array_for_each(module, &selection->modules)
		status = status ?: check_module(&reading->recording, *module, error);
	if (status == 0 && reading->is_after_fault)
		status = turn_to_after_fault(&reading->recording, error);
	return status ?: play_all(reading, error) ?: choose_threads(reading, error);
}

void reading_close(struct reading *reading)
{
	decoder_free(&reading->decoder);
	recording_close(&reading->recording);
	name_pattern_free(&reading->selection.pattern);
	array_free(&reading->selection.modules);
	array_free(&reading->threads);
	probe_request_list_free(&reading->probes);
}

int reading_check_found(const struct reading *reading, struct error *error)
{
	const struct selection *selection = &reading->selection;

	if (selection->around && !selection->has_found_around)
		return error_set(error, -ENOENT, "the history has no call of %s",
				 selection->around);
	return 0;
}

void reading_tell_of_reach(const struct reading *reading)
{
	bool is_cut = false;

	array_for_each(thread, &reading->threads)
		is_cut |= (*thread)->has_unplayed_past;
	if (is_cut)
		log_notice("this is from the newest %" PRIu64
			   " instructions of each thread; --all replays the whole history, and "
			   "--before an earlier part",
			   MAX(reading->last, (uint64_t)DEFAULT_REACH));
}

void reading_tell_omissions(const struct reading *reading)
{
	struct output output;
	struct error ignored;

	output_open(&output, stderr, false);
	omissions_write(&output, &reading->recording, 0);
	output_close(&output, &ignored);
}
