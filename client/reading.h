/* What the commands that read a recording have in common. */
#pragma once

#include "client/command.h"
#include "client/decode/history.h"

struct reading {
	const char *path;
	pid_t tid; /* zero for every thread */
	struct recording recording;
	struct decoder decoder;
};

/* A child parser for the folder and --thread. Its input is a zeroed `struct reading`. */
extern const struct argp reading_argp;

/* reading_close() may follow even a failure. */
int reading_open(struct reading *reading, struct error *error);
void reading_close(struct reading *reading);

static inline bool reading_wants(const struct reading *reading,
				 const struct recorded_thread *thread)
{
	return !reading->tid || thread->tid == reading->tid;
}
