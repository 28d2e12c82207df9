/* A flame timeline in the Chrome trace format. One microsecond there is one instruction. */
#pragma once

#include "client/decode/history.h"
#include "client/export/output.h"

/* Of one thread, or of all if `tid` is zero. `output` is for JSON. */
int perfetto_write(struct output *output, struct decoder *decoder, pid_t tid, struct error *error);
