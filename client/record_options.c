#include "client/record_options.h"

#include <ctype.h>
#include <string.h>

#include "base/log.h"
#include "base/number.h"
#include "protocol/playback.h"

enum {
	OPTION_ATTACH = 0x100,
	OPTION_BUFFER_SIZE,
	OPTION_CPU,
	OPTION_FORMAT,
	OPTION_HISTORY_SIZE,
	OPTION_KEEP,
	OPTION_MEMORY,
	OPTION_PROBE,
	OPTION_RECORDER,
	OPTION_REPEAT,
	OPTION_SIZE_LIMIT,
	OPTION_TIME_TRAVEL,
	OPTION_UNTIL,
};

enum {
	DEFAULT_BUFFER_SIZE = 4 << 20,
	DEFAULT_SIZE_LIMIT = 1 << 30,
	SMALLEST_HISTORY = 1 << 20,
};

static const struct argp_option known_options[] = {
	{ "output", 'o', "DIR", 0, "The new folder for the recording (default: PROG.trace)", 0 },
	{ "keep", OPTION_KEEP, "WHICH", 0,
	  "'failed' writes nothing unless a process fails, and 'all' keeps every process (default: "
	  "keep the first process and those that fail)",
	  0 },
	{ "repeat", OPTION_REPEAT, "N", 0,
	  "Run the command up to N times, until it fails, and keep only that run", 0 },
	{ "time-travel", OPTION_TIME_TRAVEL, "shuffle", OPTION_ARG_OPTIONAL,
	  "Record every value too, so that 'tracectl debug' can run the program backwards; "
	  "=shuffle varies the turns of threads, to bring out races. The recording then holds the "
	  "program's memory, environment and input",
	  0 },
	{ "history-size", OPTION_HISTORY_SIZE, "SIZE", 0,
	  "With --time-travel, the memory for each process's newest history (default: 1G)", 0 },
	{ "cpu", OPTION_CPU, "LEVEL", 0,
	  "With --time-travel, hide newer CPU features from the program, so that older machines "
	  "can "
	  "replay it: x86-64, x86-64-v2, x86-64-v3 (AVX2) or x86-64-v4",
	  0 },
	{ "memory", OPTION_MEMORY, "HOW-MUCH", 0,
	  "How much memory to save for 'tracectl debug': full or none (default: stacks and the "
	  "program's globals, with the environment's values blanked)",
	  0 },
	{ "size-limit", OPTION_SIZE_LIMIT, "SIZE", 0,
	  "Drop the oldest processes and threads when the recording passes this size (default: 1G)",
	  0 },
	{ "attach", OPTION_ATTACH, "PID", 0, "Record a process that is already running", 0 },
	{ "until", OPTION_UNTIL, "PLACE", 0,
	  "End the recording when the first process gets to this function or FILE:LINE, and let it "
	  "run on; 'if CONDITION' may follow the place",
	  0 },
	{ "probe", OPTION_PROBE, "PROBE", 0,
	  "Record values each time a thread gets to a place, as in 'parse:12 depth'; may be "
	  "repeated; see 'tracectl probe --help'",
	  0 },

	{ "format", OPTION_FORMAT, "FORMAT", 0, "The trace format: pt (the default on x86) or bts",
	  0 },
	{ "buffer-size", OPTION_BUFFER_SIZE, "SIZE", 0,
	  "How much of each thread's newest trace to keep, such as 64K (default: 4M)", 0 },
	{ "recorder", OPTION_RECORDER, "NAME", 0,
	  "How branches are recorded: auto (the default), hardware, translate or step; not "
	  "with --remote",
	  0 },

	{ 0 },
};

/* Such as 4096, 64k, 4M, 4MB or 4MiB. */
static bool parse_size(const char *text, uint64_t *size)
{
	static const char units[] = "KMG";
	const char *unit;
	char *end;

	errno = 0;
	*size = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || errno != 0 || *size == 0)
		return false;
	if (*end && (unit = strchr(units, toupper((unsigned char)*end)))) {
		if (__builtin_mul_overflow(*size, UINT64_C(1) << 10 * (unit - units + 1), size))
			return false;
		end += strcasecmp(end + 1, "iB") == 0 ? 2 : 1;
	}
	return !*end || strcasecmp(end, "B") == 0;
}

static unsigned parse_cpu_level(const char *text, struct argp_state *state)
{
	static const char *const names[HIGHEST_CPU_LEVEL] = { "x86-64", "x86-64-v2", "x86-64-v3",
							      "x86-64-v4" };

	for (unsigned i = 0; i < COUNT_OF(names); i++)
		if (strcasecmp(text, names[i]) == 0)
			return i + 1;
	argp_error(state, "--cpu takes x86-64, x86-64-v2, x86-64-v3 or x86-64-v4, not '%s'", text);
	return 0;
}

static void check_travel_options(const struct record_options *options, struct argp_state *state)
{
	const struct travel_options *travel = &options->capture.travel;

	if (!travel->is_on && (travel->cpu_level || travel->history_size))
		argp_error(state, "--cpu and --history-size go with --time-travel");
	if (!travel->is_on)
		return;
	if (travel->cpu_level && options->attach_pid)
		argp_error(state, "--cpu cannot hide what a running program has already seen");
	if (options->branch_option)
		argp_error(state, "--%s is for branch recordings, not for --time-travel",
			   options->branch_option);
	array_for_each(request, &options->requests)
		if (!request->is_until)
			argp_error(state, "--time-travel records every value, so give --probe to "
					  "'tracectl log' afterwards");
}

static void note_branch_option(struct record_options *options, int key)
{
	if (key != OPTION_BUFFER_SIZE && key != OPTION_FORMAT && key != OPTION_RECORDER &&
	    key != OPTION_MEMORY)
		return;
	for (const struct argp_option *option = known_options; option->name; option++)
		if (option->key == key)
			options->branch_option = option->name;
}

static error_t parse_travel_option(int key, const char *text, struct argp_state *state)
{
	struct travel_options *travel = &((struct record_options *)state->input)->capture.travel;

	switch (key) {
	case OPTION_TIME_TRAVEL:
		if (text && strcmp(text, "shuffle") != 0)
			argp_error(state, "--time-travel takes only =shuffle, not '%s'", text);
		travel->is_on = true;
		travel->shuffles = text;
		return 0;
	case OPTION_HISTORY_SIZE:
		if (!parse_size(text, &travel->history_size) ||
		    travel->history_size < SMALLEST_HISTORY)
			argp_error(state, "--history-size takes a size from 1M up, not '%s'", text);
		return 0;
	case OPTION_CPU:
		travel->cpu_level = parse_cpu_level(text, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void check_options(const struct record_options *options, struct argp_state *state)
{
	check_travel_options(options, state);
	if (options->repeats && !options->program)
		argp_error(state, "--repeat needs a program to run");
	if (options->repeats && options->capture.keep == KEEP_ALL)
		argp_error(state, "--repeat keeps only the processes that fail, so not --keep all");
	if (options->program && options->attach_pid)
		argp_error(state, "give a program or --attach, not both");
	if (!options->program && !options->attach_pid && !options->remote.address)
		argp_error(state, "give a program, --attach PID or --remote COMM");
	if (options->recorder && options->remote.address)
		argp_error(state, "with --remote, give --recorder to the stub");
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct record_options *options = state->input;
	struct error error;
	uint64_t pid;

	note_branch_option(options, key);
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->remote;
		state->child_inputs[1] = &options->search;
		return 0;
	case 'o':
		options->folder = text;
		return 0;
	case OPTION_ATTACH:
		if (!number_parse(text, INT32_MAX, &pid) || pid == 0)
			argp_error(state, "--attach takes a process id, not '%s'", text);
		options->attach_pid = (pid_t)pid;
		return 0;
	case OPTION_BUFFER_SIZE:
		if (!parse_size(text, &options->capture.buffer_size))
			argp_error(state, "--buffer-size takes a size such as 64K or 4M, not '%s'",
				   text);
		return 0;
	case OPTION_SIZE_LIMIT:
		if (!parse_size(text, &options->capture.size_limit))
			argp_error(state, "--size-limit takes a size such as 200M, not '%s'", text);
		return 0;
	case OPTION_REPEAT:
		if (!number_parse(text, UINT32_MAX, &options->repeats) || options->repeats == 0)
			argp_error(state, "--repeat takes a number from 1 up, not '%s'", text);
		return 0;
	case OPTION_KEEP:
		if (strcmp(text, "failed") != 0 && strcmp(text, "all") != 0)
			argp_error(state, "--keep takes failed or all, not '%s'", text);
		options->capture.keep = strcmp(text, "all") == 0 ? KEEP_ALL : KEEP_FAILED;
		return 0;
	case OPTION_MEMORY:
		if (!snapshot_memory_find(text, &options->capture.memory))
			argp_error(state, "--memory takes full or none, not '%s'", text);
		return 0;
	case OPTION_FORMAT:
		if (!(options->capture.has_format =
			      recording_format_find(text, &options->capture.format)))
			argp_error(state, "--format takes pt or bts, not '%s'", text);
		return 0;
	case OPTION_RECORDER:
		options->recorder = text;
		return 0;

	case OPTION_PROBE:
	case OPTION_UNTIL:
		if (probe_request_list_add(&options->requests, text, key == OPTION_UNTIL, &error) <
		    0) {
			log_notice("%s", error.text);
			exit(EXIT_TROUBLE);
		}
		return 0;
	case ARGP_KEY_ARGS:
		options->program = state->argv + state->next;
		return 0;
	case ARGP_KEY_END:
		check_options(options, state);
		if (options->repeats)
			options->capture.keep = KEEP_FAILED;
		if (options->capture.travel.is_on)
			options->capture.memory = SNAPSHOT_MEMORY_NONE;
		options->capture.source_folder = options->search.source_folder;
		options->capture.debug_directories = options->search.debug_folders.items;
		return 0;
	default:
		return parse_travel_option(key, text, state);
	}
}

static const struct argp parser = {
	.options = known_options,
	.parser = parse_option,
	.args_doc = "[--] PROG [ARG...]\n--attach PID\n--remote COMM [PROG [ARG...]]",
	.doc = "Record a program and every process that it starts, and explain those that fail. "
	       "The program keeps its input, output and exit status.\v"
	       "Examples:\n"
	       "  tracectl record --keep failed -- make check\n"
	       "  timeout 30m tracectl record --keep failed -- make check\n"
	       "  tracectl record -o crash.trace -- ./my-test --verbose\n"
	       "  tracectl record --time-travel --repeat 500 -o flaky.trace -- ctest\n"
	       "  tracectl record --attach 4242 --until report_error\n"
	       "  tracectl record --remote localhost:2345 --debug-dir build",
	.children = (const struct argp_child[]){ { .argp = &remote_argp },
						 { .argp = &search_argp },
						 { 0 } },
};

void record_options_parse(struct record_options *options, int argc, char **argv)
{
	*options = (struct record_options){ .capture.buffer_size = DEFAULT_BUFFER_SIZE,
					    .capture.size_limit = DEFAULT_SIZE_LIMIT,
					    .capture.keep = KEEP_ROOT,
					    .capture.requests = &options->requests };
	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, options);
}

void record_options_free(struct record_options *options)
{
	array_free(&options->search.debug_folders);
	probe_request_list_free(&options->requests);
}
