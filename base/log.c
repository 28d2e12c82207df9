#include "base/log.h"

#include <errno.h>
#include <stdarg.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

static bool is_quiet, debugging, has_timestamps;
static FILE *debug_file;

static void write_line(FILE *file, const char *prefix, const char *format, va_list arguments)
{
	struct buffer raw = { 0 }, line = { 0 };

	buffer_vprintf(&raw, format, arguments);
	if (prefix)
		buffer_printf(&line, "%s: ", prefix);
	text_add_printable(&line, raw.data, raw.size);
	buffer_add_char(&line, '\n');
	fputs(buffer_string(&line), file);
	fflush(file);
	buffer_free(&raw);
	buffer_free(&line);
}

void log_line(const char *format, ...)
{
	va_list arguments;

	if (is_quiet)
		return;
	va_start(arguments, format);
	write_line(stderr, NULL, format, arguments);
	va_end(arguments);
}

void log_notice(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(stderr, program_invocation_short_name, format, arguments);
	va_end(arguments);
}

void log_debug(const char *format, ...)
{
	char stamp[32];
	va_list arguments;

	if (!debugging)
		return;
	snprintf(stamp, sizeof(stamp), "%.6f", (double)clock_now() / 1e9);
	va_start(arguments, format);
	write_line(debug_file ? debug_file : stderr, has_timestamps ? stamp : NULL, format,
		   arguments);
	va_end(arguments);
}

void log_set_quiet(bool on)
{
	is_quiet = on;
}

void log_set_debug(bool on)
{
	debugging = on;
}

void log_set_timestamps(bool on)
{
	has_timestamps = on;
}

int log_set_debug_file(const char *path)
{
	FILE *file = NULL;

	if (*path && !(file = fopen(path, "we")))
		return -errno;
	if (debug_file)
		fclose(debug_file);
	debug_file = file;
	return 0;
}
