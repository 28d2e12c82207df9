/* The file that describes a recording of ours. */
#pragma once

#include "client/recording/recording.h"

#define MANIFEST_NAME "recording.json"

/* `recording` has only its folder's path so far. */
int manifest_read(struct recording *recording, struct error *error);
int manifest_write(struct recording *recording, struct error *error);
