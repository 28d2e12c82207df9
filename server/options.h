/* The command line, which is gdbserver's with a few additions. Parsing it has no side effects. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "transport/listener.h"

enum options_action {
	OPTIONS_SERVE,
	OPTIONS_HELP,
	OPTIONS_VERSION,
	OPTIONS_CHECK,
};

enum disabled_packet {
	DISABLE_VCONT = 1 << 0,
	DISABLE_TTHREAD = 1 << 1, /* the thread field of stop replies */
	DISABLE_QC = 1 << 2,
	DISABLE_QFTHREADINFO = 1 << 3,
	DISABLE_T = 1 << 4, /* T stop replies; S takes their place */
	DISABLE_VCONT_STEP = 1 << 5,
};

/* No string needs freeing: they are constants or point into argv. */
struct options {
	enum options_action action;
	struct listener_options listener;

	char **program;	  /* PROG and ARGS, ending in NULL; NULL if there is none */
	pid_t attach_pid; /* zero if there is none */
	bool quiet, multi, once;

	char **wrapper; /* `wrapper_count` words, with no NULL after them */
	size_t wrapper_count;
	bool disable_randomization, startup_with_shell;
	bool escape_args; /* unless false, the shell must pass ARGS on unchanged */

	const char *recorder; /* "auto", "hardware", "translate" or "step" */
	bool time_travel, shuffles_turns;
	uint64_t history_size; /* in bytes; zero for the default */

	bool debug, remote_debug, event_loop_debug, debug_timestamps;
	const char *debug_file;	   /* NULL for standard error */
	unsigned disabled_packets; /* of enum disabled_packet */
};

/* `argv` ends in NULL, as main()'s does. */
int options_parse(struct options *options, int argc, char **argv, struct error *error);

void options_print_help(FILE *out);
void options_print_version(FILE *out);
