/* LLDB's description of an Intel PT trace; `trace schema intel-pt` in LLDB prints its form. */
#pragma once

#include "client/recording/recording.h"

#define LLDB_BUNDLE_NAME "trace.json"

/* `recording` has only its folder's path so far, and `name` is the file in that folder. */
int lldb_bundle_read(struct recording *recording, const char *name, struct error *error);

/* A bundle has one trace a thread and one set of code, so this lists the newest of each. */
int lldb_bundle_write(struct recording *recording, struct error *error);
