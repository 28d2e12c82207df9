/* At a recorded thread's stop: giving it back the program's state, and logging what it did. */
#pragma once

#include "server/travel/recording.h"

/* As `settle`, `stopped` and `exiting` in struct engine. */
void settle_run(struct engine *engine, struct thread *thread, struct stop *stop);
void settle_stop(struct engine *engine, struct thread *thread, const struct stop *stop);
void settle_exit(struct engine *engine, struct thread *thread);
