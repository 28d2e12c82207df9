/* Whole small files, such as those under /proc. Each call takes its path as a format. */
#pragma once

#include "base/buffer.h"

/* Appends the file's contents to `out`. Returns zero or a negative errno. */
int file_read(struct buffer *out, const char *path_format, ...) PRINTF_LIKE(2);

/* Appends the target of a symbolic link to `out`. */
int file_read_link(struct buffer *out, const char *path_format, ...) PRINTF_LIKE(2);

/* Opens with O_CLOEXEC added. Returns the descriptor or a negative errno. */
int file_open(int flags, const char *path_format, ...) PRINTF_LIKE(2);

/* Returns zero or a negative errno. */
int file_write_all(int fd, const void *data, size_t size);

/* Removes a folder with all that is in it. Symbolic links are not followed. */
void file_remove_tree(const char *path);
