#include "client/replay/report.h"
#include "client/reading.h"
#include "client/recording/storage.h"

enum {
	OPTION_JSON = 0x100
};

struct report_options {
	const char *path;
	bool is_json;
};

static const struct argp_option known_options[] = {
	{ "json", OPTION_JSON, NULL, 0, "As one JSON object", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct report_options *options = state->input;

	if (key != OPTION_JSON)
		return reading_parse_path(key, text, state, &options->path);
	options->is_json = true;
	return 0;
}

static const struct argp parser = {
	.options = known_options,
	.parser = parse_option,
	.args_doc = "DIR",
	.doc = "Print the summary of a recording: each process that failed, with the cause, the "
	       "source line, the stack and the last calls.\v"
	       "Examples:\n"
	       "  tracectl report crash.trace\n"
	       "  tracectl report --json crash.trace | jq '.processes[].command'",
};

static int run_report(int argc, char **argv, struct error *error)
{
	struct report_options options = { 0 };
	struct recording recording;
	int status;

	argp_parse(&parser, argc, argv, 0, NULL, &options);
	status = recording_open(&recording, options.path, error)
			 ?: report_print(&recording, stdout, options.is_json, error);
	recording_close(&recording);
	return status;
}

const struct command report_command = { "report", "Say why a recorded command failed", run_report };
