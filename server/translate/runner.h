/* Taking one thread into translated code at each resume, and out of it at each stop. */
#pragma once

#include "server/translate/translator.h"

/* As `enter` and `settle` in struct engine. */
enum entry runner_enter(struct runner *runner, bool may_run);
void runner_settle(struct runner *runner, struct stop *stop);
