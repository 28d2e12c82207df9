#include <unistd.h>

#include "base/log.h"
#include "base/number.h"
#include "client/command.h"
#include "client/debug/gdb.h"
#include "client/export/ending.h"
#include "client/recording/storage.h"

enum {
	DEFAULT_INSTRUCTIONS = 1000 * 1000,
	MOST_INSTRUCTIONS = INT32_MAX, /* GDB numbers them with an int */

	OPTION_PID = 0x100,
	OPTION_GDB,
	OPTION_LISTEN,
	OPTION_ALLOW,
	OPTION_ALLOW_USER,
	OPTION_FORMAT,
};

struct debug_options {
	const char *path, *gdb;
	char **gdb_arguments;
	uint64_t pid, instructions;
	struct history_options history;
	struct listener_options listener;
	bool listens, has_access_rules;
};

static const struct argp_option known_options[] = {
	{ "pid", OPTION_PID, "PID", 0, "The process (default: the one that failed)", 0 },
	{ "last", 'n', "N", 0,
	  "Serve each thread's last N instructions, or `all` (default: 1000000). GDB needs 40 "
	  "bytes "
	  "for each.",
	  0 },
	{ "format", OPTION_FORMAT, "pt|bts", 0,
	  "How the history reaches GDB. PT, the default on x86, is faster but needs a GDB with "
	  "libipt.",
	  0 },
	{ "gdb", OPTION_GDB, "PROGRAM", 0, "The GDB to run (default: gdb, or gdb-multiarch)", 0 },
	{ "listen", OPTION_LISTEN, "COMM", 0,
	  "Run no GDB, and wait for one at [HOST]:PORT, unix:PATH or -", 0 },
	{ "allow", OPTION_ALLOW, "CIDR", 0, "With --listen, admit only these other hosts", 0 },
	{ "allow-user", OPTION_ALLOW_USER, "USER", 0,
	  "With --listen, also admit this local user, or `all`", 0 },
	{ 0 },
};

static void check_options(const struct debug_options *options, struct argp_state *state)
{
	if (!options->path)
		argp_error(state, "give the folder of a recording");
	if (options->listens && (options->gdb || options->gdb_arguments[0]))
		argp_error(state,
			   "--listen runs no GDB, so it takes neither --gdb nor GDB's arguments");
	if (!options->listens && options->has_access_rules)
		argp_error(state, "--allow and --allow-user go with --listen");
}

static int parse_listener_option(int key, const char *text, struct debug_options *options,
				 struct error *error)
{
	struct listener_options *listener = &options->listener;

	options->listens |= key == OPTION_LISTEN;
	options->has_access_rules |= key != OPTION_LISTEN;
	if (key == OPTION_LISTEN)
		return endpoint_parse(&listener->endpoint, text, error);
	return (key == OPTION_ALLOW ? access_allow_network : access_allow_user)(&listener->access,
										text, error);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct debug_options *options = state->input;
	uint64_t *instructions = &options->instructions;
	struct error error;

	switch (key) {
	case OPTION_PID:
		if (!number_parse(text, INT32_MAX, &options->pid) || options->pid == 0)
			argp_error(state, "--pid takes a process's id, not '%s'", text);
		return 0;
	case 'n':
		if (strcmp(text, "all") == 0)
			*instructions = MOST_INSTRUCTIONS;
		else if (!number_parse(text, MOST_INSTRUCTIONS, instructions) || *instructions == 0)
			argp_error(state, "--last takes `all` or a number from 1 to %d, not '%s'",
				   MOST_INSTRUCTIONS, text);
		return 0;
	case OPTION_FORMAT:
		if (!recording_format_find(text, &options->history.format))
			argp_error(state, "--format takes pt or bts, not '%s'", text);
		return 0;
	case OPTION_GDB:
		options->gdb = text;
		return 0;
	case OPTION_LISTEN:
	case OPTION_ALLOW:
	case OPTION_ALLOW_USER:
		if (parse_listener_option(key, text, options, &error) < 0)
			argp_error(state, "%s", error.text);
		return 0;
	case ARGP_KEY_ARG:
		if (options->path)
			argp_error(state, "give only one recording, and GDB's arguments after --");
		options->path = text;
		return 0;
	case ARGP_KEY_END:
		check_options(options, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp parser = {
	.options = known_options,
	.parser = parse_option,
	.args_doc = "DIR [-- GDB-ARGUMENT...]",
	.doc = "Open a recording in GDB, at the fault and ready to step backwards. One that was "
	       "made with --time-travel has every value at every moment.\v"
	       "Examples:\n"
	       "  tracectl debug crash.trace\n"
	       "  tracectl debug crash.trace -- -batch -ex 'thread apply all backtrace'\n"
	       "  tracectl debug --listen :2345 crash.trace",
};

static struct recorded_process *find_process(const struct recording *recording, pid_t pid,
					     struct error *error)
{
	struct buffer known = { 0 };

	array_for_each(process, &recording->processes)
		if ((*process)->pid == pid)
			return *process;
	array_for_each(process, &recording->processes)
		buffer_printf(&known, " %d", (*process)->pid);
	error_set(error, -ESRCH, "the recording has no process %d; it has:%s", pid,
		  buffer_string(&known));
	buffer_free(&known);
	return NULL;
}

static struct recorded_process *choose_process(const struct recording *recording)
{
	struct recorded_process *chosen = recording_choose_process(recording);
	struct buffer rivals = { 0 };

	array_for_each(process, &recording->processes)
		if (*process != chosen && (*process)->failure == chosen->failure)
			buffer_printf(&rivals, " %d", (*process)->pid);
	if (rivals.size > 0)
		log_notice("this is process %d; --pid picks another of:%.200s", chosen->pid,
			   buffer_string(&rivals));
	buffer_free(&rivals);
	return chosen;
}

static int listen_for_gdb(struct debug_server *server, struct debug_options *options,
			  struct error *error)
{
	int status;

	options->listener.risk = "read the recording";
	if (!(server->listener = listener_open(&options->listener, error)))
		return -EIO;
	server->history.is_on = true;
	listener_announce(server->listener);
	status = debug_server_run(server, error);
	listener_close(server->listener);
	return status;
}

/* GDB does not name the signal of a process that it finds stopped. */
static void describe(const struct debuggee *debuggee)
{
	if (debuggee->signal)
		log_notice("thread %d of process %d got signal %d (%s)", debuggee->stopped->tid,
			   debuggee->process->pid, debuggee->signal, strsignal(debuggee->signal));
	if (debuggee->stopped->fault_registers.size > 0)
		log_notice("memory and the other threads are as they were later, in its handler");
	if (!debuggee->process->snapshot)
		log_notice(
			"the recording has no snapshot of process %d, so GDB has its history but "
			"no registers or variables",
			debuggee->process->pid);
}

static void describe_replay(const struct recorded_process *process)
{
	const struct recorded_thread *thread = process->faulting_thread;
	struct output output;
	struct error ignored;

	if (process->replay.notice)
		log_notice("while it was recorded: %s", process->replay.notice);
	output_open(&output, stderr, false);
	buffer_printf(&output.pending, "tracectl: process %d: ", process->pid);
	if (thread) {
		ending_add_fault(&output, thread);
		buffer_printf(&output.pending, " in thread %d", thread->tid);
	} else {
		ending_add(&output, &process->ending);
	}
	output_end_line(&output);
	output_close(&output, &ignored);
}

static const char *name_in_sysroot(const void *sysroot, const struct image *image)
{
	return sysroot_name_of(sysroot, image);
}

static int serve(struct debuggee *debuggee, struct debug_options *options, struct error *error)
{
	struct sysroot sysroot;
	struct debug_server server = { debuggee, &sysroot, .history = options->history };
	struct relay relay = { .source = { debuggee->decoder.recording, debuggee->process,
					   REPLAYER_PATIENCE, name_in_sysroot, &sysroot } };
	int status = sysroot_init(&sysroot, debuggee, error);

	if (!cpu_suits_intel_pt(debuggee->snapshot.cpu))
		server.history.format = FORMAT_BTS;
	if (debuggee->process->replay.file) {
		server.relay = &relay;
		if ((status = status ?: relay_open(&relay, error)) == 0)
			describe_replay(debuggee->process);
	} else {
		describe(debuggee);
	}
	if (status == 0 && (status = server.signals = debug_server_take_signals(error)) >= 0) {
		status = options->listens
				 ? listen_for_gdb(&server, options, error)
				 : gdb_run(&server, options->gdb, options->gdb_arguments, error);
		close(server.signals);
	}
	relay_close(&relay);
	sysroot_free(&sysroot);
	return status;
}

static int debug_recording(struct recording *recording, struct debug_options *options,
			   struct error *error)
{
	struct recorded_process *process =
		options->pid ? find_process(recording, (pid_t)options->pid, error)
			     : choose_process(recording);
	struct debuggee debuggee;
	int status;

	if (!process)
		return -ESRCH;
	status = debuggee_open(&debuggee, recording, process, options->instructions, error)
			 ?: serve(&debuggee, options, error);
	debuggee_close(&debuggee);
	return status;
}

static int run_debug(int argc, char **argv, struct error *error)
{
	struct debug_options options = { .instructions = DEFAULT_INSTRUCTIONS,
					 .history.format = FORMAT_PT };
	struct recording recording;
	int ours = 0, status;

	while (ours < argc && strcmp(argv[ours], "--") != 0)
		ours++;
	options.gdb_arguments = argv + MIN(ours + 1, argc);
	argp_parse(&parser, ours, argv, 0, NULL, &options);
	status = recording_open(&recording, options.path, error)
			 ?: debug_recording(&recording, &options, error);
	recording_close(&recording);
	return status;
}

const struct command debug_command = { "debug", "Open a recording in GDB", run_debug };
