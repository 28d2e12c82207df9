/* The qXfer:libraries-svr4 object. */
#pragma once

#include "base/buffer.h"
#include "protocol/scanner.h"
#include "server/objects/program_view.h"

/*
 * Appends the document. `annex` is empty for every namespace, or "lmid=..;start=..;prev=.." for
 * the tail of one. LLDB loads no library if it sees main-lm, so it needs `with_main` false.
 *
 * -ENOENT if the program has no DT_DEBUG, as a static one has not: on an error reply GDB looks
 * for itself. -EINVAL for a bad annex; -E2BIG past 16 MiB. A damaged list ends at the damage.
 */
int libraries_describe(const struct program_view *view, struct scanner annex, bool with_main,
		       struct buffer *xml);
