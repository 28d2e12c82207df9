#include "base/number.h"
#include "client/export/hits.h"
#include "client/export/listing.h"
#include "client/export/report.h"
#include "client/reading.h"

enum {
	OPTION_VIEW = 0x100, /* plus an enum listing_view */
	OPTION_JSON = 0x200,
};

struct log_options {
	struct reading reading;
	enum listing_view view;
	uint64_t last;
	bool has_view, is_json;
};

static const struct argp_option known_options[] = {
	{ "calls", OPTION_VIEW + VIEW_CALLS, NULL, 0, "The calls, as a tree (the default)", 0 },
	{ "lines", OPTION_VIEW + VIEW_LINES, NULL, 0, "The source lines", 0 },
	{ "instructions", OPTION_VIEW + VIEW_INSTRUCTIONS, NULL, 0, "The instructions", 0 },
	{ "probes", OPTION_VIEW + VIEW_PROBES, NULL, 0,
	  "The hits of probes, of all threads together", 0 },
	{ "last", 'n', "N", 0, "Only the last N entries of each thread", 0 },
	{ "json", OPTION_JSON, NULL, 0, "One JSON object a line", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct log_options *options = state->input;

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
	case 'n':
		if (!number_parse(text, UINT64_MAX, &options->last) || options->last == 0)
			argp_error(state, "--last takes a number from 1 up, not '%s'", text);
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
	       "  tracectl log --lines --thread 4242 crash.trace\n"
	       "  tracectl log --json crash.trace | jq -r .function",
	.children = (const struct argp_child[]){ { .argp = &reading_argp }, { 0 } },
};

static int write_log(struct log_options *options, struct output *output, struct error *error)
{
	struct reading *reading = &options->reading;
	int status = 0;

	if (options->view == VIEW_PROBES)
		return hits_write(output, &reading->recording, reading->tid, options->last, error);
	hits_tell_of_loss(&reading->recording);
	array_for_each(thread, &reading->recording.threads) {
		if (status < 0 || output->status < 0 || !reading_wants(reading, *thread))
			continue;
		if (!options->is_json)
			report_thread_heading(output, *thread);
		status = listing_write(output, &reading->decoder, *thread, options->view,
				       options->last, error);
	}
	return status < 0 || options->is_json ? status
					      : report_ending(output, &reading->decoder, error);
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
