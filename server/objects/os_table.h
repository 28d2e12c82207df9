/* What the tables behind `info os` share. Each os_list_* function appends the rows of one. */
#pragma once

#include "base/buffer.h"

void os_row_begin(struct buffer *xml);
void os_row_end(struct buffer *xml);
void os_column(struct buffer *xml, const char *name, const char *text);
void os_column_number(struct buffer *xml, const char *name, long number);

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
