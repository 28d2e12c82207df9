/* What the tables behind `info os` share. Each os_list_* function appends the rows of one. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

void os_row_begin(struct buffer *xml);
void os_row_end(struct buffer *xml);
void os_column(struct buffer *xml, const char *name, const char *text);
void os_column_number(struct buffer *xml, const char *name, long number);

/* Splits `text` in place at runs of `separators`. Returns how many of `limit` words it found. */
size_t os_split(char *text, const char *separators, char **words, size_t limit);

struct os_command {
	char text[64];
};

/* The short name of a process; empty if it has gone. */
struct os_command os_command(long pid);

void os_list_processes(struct buffer *xml);
void os_list_process_groups(struct buffer *xml);
void os_list_threads(struct buffer *xml);
void os_list_files(struct buffer *xml);

void os_list_cpus(struct buffer *xml);
void os_list_modules(struct buffer *xml);
void os_list_sockets(struct buffer *xml);
void os_list_message_queues(struct buffer *xml);
void os_list_semaphores(struct buffer *xml);
void os_list_shared_memory(struct buffer *xml);
