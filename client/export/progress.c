#include "client/export/progress.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

enum {
	FIRST_DELAY = 500 * 1000 * 1000,
	PERIOD = 100 * 1000 * 1000,
};

static uint64_t due;
static bool is_shown;

void progress_show(const char *format, ...)
{
	uint64_t now = clock_now();
	va_list arguments;

	if (due == 0)
		due = now + FIRST_DELAY;
	if (now < due)
		return;
	due = now + PERIOD;
	if (!isatty(STDERR_FILENO))
		return;
	fputs("\r\033[K", stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	is_shown = true;
}

void progress_end(void)
{
	if (is_shown)
		fputs("\r\033[K", stderr);
	is_shown = false;
	due = 0;
}
