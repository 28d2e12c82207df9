#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "client/decode/thread_clock.h"
#include "client/export/perfetto.h"
#include "client/reading.h"

enum {
	OPTION_TO = 0x100,
	OPTION_ALL,
	OPTION_AXIS,
};

enum {
	DEFAULT_BUDGET = 200000 /* calls, which make some 40 MB */
};

struct export_options {
	struct reading reading;
	const char *file;
	bool counts_instructions;
};

static const struct argp_option known_options[] = {
	{ "to", OPTION_TO, "FORMAT", 0, "perfetto (the default): Chrome's trace format", 0 },
	{ "output", 'o', "FILE", 0, "Where to write (default: standard output)", 0 },
	{ "all", OPTION_ALL, NULL, 0, "Every call, not only the newest 200,000", 0 },
	{ "axis", OPTION_AXIS, "AXIS", 0,
	  "time (the default, if the recording has timestamps) or instructions", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct export_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->reading;
		return 0;
	case OPTION_TO:
		if (strcasecmp(text, "perfetto") != 0)
			argp_error(state, "'%s' is not a format; there is only perfetto", text);
		return 0;
	case OPTION_ALL:
		options->reading.plays_all = true;
		return 0;
	case OPTION_AXIS:
		options->counts_instructions = strcasecmp(text, "instructions") == 0;
		if (!options->counts_instructions && strcasecmp(text, "time") != 0)
			argp_error(state, "--axis takes time or instructions, not '%s'", text);
		return 0;
	case 'o':
		options->file = strcmp(text, "-") == 0 ? NULL : text;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp parser = {
	.options = known_options,
	.parser = parse_option,
	.args_doc = "DIR",
	.doc = "Write a recording as a flame timeline, for Perfetto or speedscope.\v"
	       "Example:\n  tracectl export crash.trace --to perfetto -o crash.json",
	.children = (const struct argp_child[]){ { .argp = &reading_argp }, { 0 } },
};

static int export_to(struct export_options *options, FILE *file, struct error *error)
{
	struct reading *reading = &options->reading;
	struct timeline_request request = {
		reading->threads.items, reading->threads.count, &reading->selection, reading->last,
		.budget = reading->plays_all || reading->last ? 0 : DEFAULT_BUDGET
	};
	struct output output;
	int status = 0;

	if (!options->counts_instructions)
		status = recording_start_time(&reading->recording, &request.start_time, error);
	output_open(&output, file, true);
	status = status ?: perfetto_write(&output, &reading->decoder, &request, error);
	status = output_close(&output, error) ?: status;
	if (status < 0)
		return status;
	reading_tell_omissions(reading);
	reading_tell_of_reach(reading);
	if (request.budget && request.left_out > 0)
		log_notice(
			"kept the newest %" PRIu64 " calls and left out %" PRIu64
			", so that a browser can open the file; --fold-system, --depth or --around "
			"reach further back, and --all keeps everything",
			request.written, request.left_out);
	return reading_check_found(reading, error);
}

static int export_to_descriptor(struct export_options *options, int fd, const char *path,
				struct error *error)
{
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	int status;

	if (!file)
		return error_system(error, -errno, "cannot create %s", path);
	status = export_to(options, file, error);
	return fclose(file) != 0 && status == 0
		       ? error_system(error, -errno, "cannot write %s", path)
		       : status;
}

/* Writes under another name first, so that a failure leaves an existing file as it was. */
static int export_by_renaming(struct export_options *options, const char *path, struct error *error)
{
	char *partial;
	int fd, status;

	if (asprintf(&partial, "%s.partial-XXXXXX", path) < 0)
		return error_system(error, -ENOMEM, "cannot create %s", path);
	fd = mkostemp(partial, O_CLOEXEC);
	status = export_to_descriptor(options, fd, path, error);
	if (status == 0 && rename(partial, path) < 0)
		status = error_system(error, -errno, "cannot create %s", path);
	if (status < 0 && fd >= 0)
		unlink(partial);
	free(partial);
	return status;
}

static int export_to_path(struct export_options *options, const char *path, struct error *error)
{
	struct stat existing;

	if (recording_has_file(&options->reading.recording, path))
		return error_set(error, -EEXIST, "%s is part of the recording; choose another name",
				 path);
	if (lstat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
		return export_to_descriptor(options, open(path, O_WRONLY | O_TRUNC | O_CLOEXEC),
					    path, error);
	return export_by_renaming(options, path, error);
}

static int run_export(int argc, char **argv, struct error *error)
{
	struct export_options options = { 0 };
	int status;

	argp_parse(&parser, argc, argv, 0, NULL, &options);
	status = reading_open(&options.reading, error);
	if (status == 0)
		status = options.file ? export_to_path(&options, options.file, error)
				      : export_to(&options, stdout, error);
	reading_close(&options.reading);
	return status;
}

const struct command export_command = { "export", "Write a recording as a timeline", run_export };
