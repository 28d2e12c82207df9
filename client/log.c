#include "base/log.h"
#include "client/decode/thread_clock.h"
#include "client/export/ending.h"
#include "client/export/hits.h"
#include "client/export/listing.h"
#include "client/reading.h"
#include "client/replay/writes.h"

enum {
	OPTION_VIEW = 0x100, /* plus an enum listing_view */
	OPTION_JSON = 0x200,
	OPTION_INTERLEAVE,
	OPTION_ALL,
	OPTION_PROBE,
	OPTION_WRITES,
};

struct log_options {
	struct reading reading;
	enum listing_view view;
	bool has_view, is_json, interleaves;
	struct writes_query writes; /* its text is NULL unless they are to be listed */
};

static const struct argp_option known_options[] = {
	{ "calls", OPTION_VIEW + VIEW_CALLS, NULL, 0, "The calls, as a tree (the default)", 0 },
	{ "lines", OPTION_VIEW + VIEW_LINES, NULL, 0, "The source lines", 0 },
	{ "instructions", OPTION_VIEW + VIEW_INSTRUCTIONS, NULL, 0, "The instructions", 0 },
	{ "probes", OPTION_VIEW + VIEW_PROBES, NULL, 0,
	  "The hits of probes, of all threads together", 0 },
	{ "interleave", OPTION_INTERLEAVE, NULL, 0, "All threads in one list, in order of time",
	  0 },
	{ "probe", OPTION_PROBE, "PROBE", 0,
	  "In a --time-travel recording, list values each time a thread got to a place, as in "
	  "'parse:12 depth'; may be repeated",
	  0 },
	{ "writes", OPTION_WRITES, "VARIABLE|ADDRESS", 0,
	  "In a --time-travel recording, list each write to this, as in 'queue->head' or "
	  "0x4052a0:u32",
	  0 },
	{ "all", OPTION_ALL, NULL, 0,
	  "In a --time-travel recording, the whole history, and not only each thread's newest 100 "
	  "million instructions",
	  0 },
	{ "json", OPTION_JSON, NULL, 0, "One JSON object a line", 0 },
	{ 0 },
};

static void finish_options(struct log_options *options, struct argp_state *state)
{
	struct reading *reading = &options->reading;
	bool is_whole = selection_is_whole(&reading->selection);

	if (options->writes.text &&
	    (options->has_view || options->interleaves || !is_whole || reading->probes.count > 0))
		argp_error(state, "--writes is a listing of its own, so it goes with no other, and "
				  "has no calls to choose among");
	if (reading->probes.count > 0 && !options->has_view && is_whole)
		options->view = VIEW_PROBES;
	if (options->view == VIEW_PROBES && !is_whole)
		argp_error(state,
			   "--probes lists no calls to choose among; --calls shows the hits too");
	/* The threads that had ended are not known until the history has been played. */
	options->writes.tid = reading->tid;
	options->writes.last = reading->last;
	reading->tid = options->writes.text ? 0 : reading->tid;
	reading->needs_no_pieces = options->writes.text || options->view == VIEW_PROBES;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct log_options *options = state->input;
	struct error error;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->reading;
		return 0;
	case OPTION_VIEW + VIEW_CALLS:
	case OPTION_VIEW + VIEW_LINES:
	case OPTION_VIEW + VIEW_INSTRUCTIONS:
	case OPTION_VIEW + VIEW_PROBES:
		if (options->has_view && (int)options->view != key - OPTION_VIEW)
			argp_error(state, "choose one kind of listing");
		options->has_view = true;
		options->view = key - OPTION_VIEW;
		return 0;
	case OPTION_INTERLEAVE:
		options->interleaves = true;
		return 0;
	case ARGP_KEY_END:
		finish_options(options, state);
		return 0;
	case OPTION_ALL:
		options->reading.plays_all = true;
		return 0;
	case OPTION_PROBE:
		if (probe_request_list_add(&options->reading.probes, text, false, &error) < 0)
			argp_failure(state, EXIT_TROUBLE, 0, "%s", error.text);
		return 0;
	case OPTION_WRITES:
		if (options->writes.text)
			argp_error(state, "give --writes only once");
		options->writes.text = text;
		return 0;
	case OPTION_JSON:
		options->is_json = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp parser = {
	.options = known_options,
	.parser = parse_option,
	.args_doc = "DIR",
	.doc = "List what each thread did in a recording or in an LLDB trace bundle, oldest "
	       "first.\v"
	       "Examples:\n"
	       "  tracectl log --last 50 crash.trace\n"
	       "  tracectl log --fold-system --around parse --depth 3 crash.trace\n"
	       "  tracectl log --lines --thread 4242 crash.trace\n"
	       "  tracectl log --writes 'queue->head' flaky.trace\n"
	       "  tracectl log --json crash.trace | jq -r .function",
	.children = (const struct argp_child[]){ { .argp = &reading_argp }, { 0 } },
};

static void write_heading(struct output *output, const struct recorded_thread *thread)
{
	output_set_colour(output, COLOUR_NAME);
	ending_add_thread(output, thread);
	output_add(output, ":");
	output_end_line(output);
}

/* A process is named only if the recording has several. */
static void write_process_heading(struct output *output, const struct recording *recording,
				  const struct recorded_process *process)
{
	if (recording->processes.count == 1)
		return;
	output_set_colour(output, COLOUR_NAME);
	buffer_printf(&output->pending, "process %d", process->pid);
	ending_add_command_line(output, process);
	output_end_line(output);
}

/* With no `request`, only says which thread is which, and how each process ended. */
static int write_by_thread(struct output *output, struct reading *reading,
			   const struct listing_request *request, struct error *error)
{
	const struct recorded_thread **threads = reading->threads.items;
	size_t count = reading->threads.count;
	bool is_text = !output->is_json;
	int status = 0;

	for (size_t i = 0; i < count && status == 0 && output->status == 0; i++) {
		const struct recorded_process *process = threads[i]->process;

		if (is_text && (i == 0 || threads[i - 1]->process != process))
			write_process_heading(output, &reading->recording, process);
		if (is_text && request) {
			write_heading(output, threads[i]);
		} else if (is_text) {
			ending_add_thread(output, threads[i]);
			output_end_line(output);
		}
		if (request)
			status = listing_write(output, &reading->decoder, threads[i], request,
					       error);
		if (status == 0 && is_text &&
		    (i + 1 == count || threads[i + 1]->process != process))
			status = ending_write(output, &reading->decoder, process, error);
	}
	return status;
}

static int write_by_time(struct output *output, struct reading *reading,
			 struct listing_request request, struct error *error)
{
	struct interleaving interleaving;
	int status = recording_start_time(&reading->recording, &request.start_time, error);

	if (status == 0 && request.start_time == 0)
		status = error_set(error, -ENODATA,
				   "the recording has no timestamps to interleave its threads by; "
				   "it is of version 1, or was made by hardware");
	if (status < 0 || (status = interleaving_open(&interleaving, output, error)) < 0)
		return status;
	request.interleaving = &interleaving;
	array_for_each(thread, &reading->threads)
		if (status == 0 && interleaving.spool.status == 0)
			status = listing_write(&interleaving.spool, &reading->decoder, *thread,
					       &request, error);
	status = interleaving_close(&interleaving, output, error) ?: status;
	return status ?: write_by_thread(output, reading, NULL, error);
}

static int write_writes(struct log_options *options, struct reading *reading, struct output *output,
			struct error *error)
{
	struct recorded_process *process = recording_choose_process(&reading->recording);

	array_for_each(each, &reading->recording.processes)
		if ((*each)->pid == reading->pid)
			process = *each;
	if (!process->replay.file)
		return error_set(error, -ENOTSUP,
				 "--writes needs a history that was made with --time-travel, and "
				 "process %d has none",
				 process->pid);
	options->writes.end = reading_end(reading, process);
	return writes_list(output, &reading->decoder, process, &options->writes, error);
}

static int write_log(struct log_options *options, struct output *output, struct error *error)
{
	struct reading *reading = &options->reading;
	struct listing_request request = { options->view, &reading->selection,
					   .last = reading->last };
	int status;

	if (options->writes.text)
		return write_writes(options, reading, output, error);
	hits_tell_of_loss(&reading->recording);
	if (options->view == VIEW_PROBES)
		status = hits_write(output, reading->threads.items, reading->threads.count,
				    reading->last, error);
	else if (options->interleaves)
		status = write_by_time(output, reading, request, error);
	else
		status = write_by_thread(output, reading, &request, error);
	if (options->is_json || options->view == VIEW_PROBES)
		reading_tell_omissions(reading);
	else if (status == 0)
		omissions_write(output, &reading->recording, 0);
	if (status == 0)
		reading_tell_of_reach(reading);
	return status ?: reading_check_found(reading, error);
}

static int run_log(int argc, char **argv, struct error *error)
{
	struct log_options options = { 0 };
	struct output output;
	int status;

	argp_parse(&parser, argc, argv, 0, NULL, &options);
	output_open(&output, stdout, options.is_json);
	status = reading_open(&options.reading, error) ?: write_log(&options, &output, error);
	status = output_close(&output, error) ?: status;
	reading_close(&options.reading);
	return status;
}

const struct command log_command = { "log", "List the calls, lines or instructions in a recording",
				     run_log };
