/* The only reader of /proc/TID/status. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A field that this kernel lacks is zero. */
struct task_status {
	bool is_dead; /* or a zombie */
	bool has_shadow_stack;
	uint64_t pid, parent, tracer, threads;
	uint64_t user, group; /* the effective ids */
	uint64_t descriptor_slots;
	uint64_t ignored, caught; /* signals */
	uint64_t capabilities;	  /* the effective ones */
	uint64_t seccomp_mode, seccomp_filters;
};

/* The fields in the text of such a file. */
struct task_status status_parse(const char *text);

/* A thread that is missing is dead. */
struct task_status status_read(pid_t tid);

/* Whether delivering `signal` to the thread would end its process. */
bool status_is_fatal_signal(pid_t tid, int signal);
