/* The qXfer:osdata objects, which GDB shows with `info os`. */
#pragma once

#include "base/buffer.h"
#include "protocol/scanner.h"

/*
 * Appends the table that `annex` names, or the list of tables if it is empty. An unknown name
 * appends nothing, which is how GDB expects to hear of it.
 */
int osdata_describe(struct scanner annex, struct buffer *xml);
