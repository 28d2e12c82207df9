/* Taking one thread into translated code at each resume, and out of it at each stop. */
#pragma once

#include "server/translate/translator.h"

/* As `enter`, `pass` and `settle` in struct engine. */
enum entry runner_enter(struct runner *runner, bool may_run);
bool runner_pass(struct runner *runner);
void runner_settle(struct runner *runner, struct stop *stop);
