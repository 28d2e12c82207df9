/* Setting a recorded thread going, in the cache or for one step in place. */
#pragma once

#include "server/travel/recording.h"

/* As `enter` and `step_over` in struct engine. */
enum entry entry_enter(struct engine *engine, struct thread *thread, bool may_run);
bool entry_step_over(struct engine *engine, struct thread *thread);
