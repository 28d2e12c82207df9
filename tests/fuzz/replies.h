#pragma once

#include "client/remote/remote.h"

/* Connects `remote` to a stub that has said `replies` and no more. Returns its end, to be closed.
 */
int fuzz_open_remote(struct remote *remote, struct scanner replies);
