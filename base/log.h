/* Lines for the person at the terminal. Control bytes in them are shown, never obeyed. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/macros.h"

/* A line on standard error, as given, unless the log is quiet. */
void log_line(const char *format, ...) PRINTF_LIKE(1);

/* A line on standard error, after the program's name. */
void log_notice(const char *format, ...) PRINTF_LIKE(1);

/* A line in the debug log, if that is on. */
void log_debug(const char *format, ...) PRINTF_LIKE(1);

void log_set_quiet(bool on);
void log_set_debug(bool on);
void log_set_timestamps(bool on);

/* Sends the debug log to a new file at `path`, or to standard error if that is empty. */
int log_set_debug_file(const char *path);
