/* The summary of any recording. Saved histories are played for their last calls first. */
#pragma once

#include <stdio.h>

#include "client/recording/recording.h"

int report_print(struct recording *recording, FILE *file, bool is_json, struct error *error);
