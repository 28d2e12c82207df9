/* The file with the hits of every thread of a recording. */
#pragma once

#include "client/recording/recording.h"

/* Writes none if there are no hits. */
int hit_file_write(struct recording *recording, struct error *error);

/* Gives the hits to the recording's threads, if it lists such a file. */
int hit_file_read(struct recording *recording, struct error *error);
