/* The command line of `tracectl record`. */
#pragma once

#include "client/capture/capture_options.h"
#include "client/command.h"

struct record_options {
	struct remote_options remote;
	struct capture_options capture;
	const char *folder, *recorder;
	char **program;
	probe_request_list requests;
	pid_t attach_pid;
	uint64_t repeats;	   /* the most runs; zero for a plain one */
	const char *branch_option; /* one that was given and that time travel has no use for */
	struct search_options search;
};

/* Exits on a mistake. `options` must not move afterwards. */
void record_options_parse(struct record_options *options, int argc, char **argv);
void record_options_free(struct record_options *options);
