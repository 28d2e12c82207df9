/* What `log` and `export` have in common: a recording, and the part of it that was asked for. */
#pragma once

#include "client/command.h"
#include "client/decode/selection.h"
#include "client/replay/playback.h"

struct reading {
	const char *path;
	pid_t pid, tid; /* zero for all */
	uint64_t last;	/* entries of each thread, or zero for all */
	struct selection selection;
	bool is_after_fault;

	/* For saved histories. */
	bool plays_all;
	uint64_t before;	   /* a moment, or zero */
	probe_request_list probes; /* to put in afterwards */
	bool needs_no_pieces;

	struct recording recording;
	struct decoder decoder;
	ARRAY(const struct recorded_thread *) threads; /* those asked for, by process */
};

/* A child parser for the folder and the options above. Its input is a zeroed `struct reading`. */
extern const struct argp reading_argp;

/* The part of a parser that takes the one argument, a recording. */
error_t reading_parse_path(int key, const char *text, struct argp_state *state, const char **path);

/* reading_close() may follow even a failure. */
int reading_open(struct reading *reading, struct error *error);
void reading_close(struct reading *reading);

/* The moment up to which a saved history is read. */
uint64_t reading_end(const struct reading *reading, const struct recorded_process *process);

/* Once the threads have been decoded: fails if none called the function of --around. */
int reading_check_found(const struct reading *reading, struct error *error);

/* Says on standard error if a replay could reach further back than it did. */
void reading_tell_of_reach(const struct reading *reading);

/* Says on standard error what the recording lacks, for output that has no place for that. */
void reading_tell_omissions(const struct reading *reading);
