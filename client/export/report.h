/* How a recording ended, in words. */
#pragma once

#include "client/decode/history.h"
#include "client/export/output.h"

void report_thread_heading(struct output *output, const struct recorded_thread *thread);

/* One line, such as the signal and the place. Nothing if the ending is unknown. */
int report_ending(struct output *output, struct decoder *decoder, struct error *error);

/* The last calls of the thread that got the signal, the ending, and the calls then open. */
int report_crash(struct output *output, struct decoder *decoder, struct error *error);
