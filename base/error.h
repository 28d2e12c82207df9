/* What failed and what to try, in words for a person. Whoever is at the top reports it, once. */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
	char text[512];
};

/* Fills `error` and returns `code`, a negative errno. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);

/* The same, with ": " and the system's words for `code` after the text. */
int error_system(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);

static inline int error_no_memory(struct error *error)
{
	return error_set(error, -ENOMEM, "out of memory");
}
