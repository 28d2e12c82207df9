/* An experiment in the file format that GDB's `target tfile` reads. */
#pragma once

#include "server/tracepoint/experiment.h"

/* The file holds the program's memory, so a new one is for its owner alone. */
int trace_file_save(const struct experiment *experiment, const char *path, struct error *error);
