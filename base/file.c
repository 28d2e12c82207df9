#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum {
	READ_SIZE = 4096
};

static int format_path(char path[PATH_MAX], const char *format, va_list arguments)
{
	return vsnprintf(path, PATH_MAX, format, arguments) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int open_formatted(int flags, const char *format, va_list arguments)
{
	char path[PATH_MAX];
	int status = format_path(path, format, arguments);

	if (status < 0)
		return status;
	status = open(path, flags | O_CLOEXEC, 0600);
	return status < 0 ? -errno : status;
}

int file_open(int flags, const char *path_format, ...)
{
	va_list arguments;
	int fd;

	va_start(arguments, path_format);
	fd = open_formatted(flags, path_format, arguments);
	va_end(arguments);
	return fd;
}

static int read_to_end(int fd, struct buffer *out)
{
	for (;;) {
		char *room = buffer_reserve(out, READ_SIZE);
		ssize_t size;

		if (!room)
			return -ENOMEM;
		size = read(fd, room, out->capacity - out->size - 1);
		if (size <= 0)
			return size < 0 ? -errno : 0;
		out->size += (size_t)size;
	}
}

int file_read(struct buffer *out, const char *path_format, ...)
{
	va_list arguments;
	int fd, status;

	va_start(arguments, path_format);
	fd = open_formatted(O_RDONLY, path_format, arguments);
	va_end(arguments);
	if (fd < 0)
		return fd;
	status = read_to_end(fd, out);
	close(fd);
	return status;
}

int file_read_link(struct buffer *out, const char *path_format, ...)
{
	char path[PATH_MAX], target[PATH_MAX];
	va_list arguments;
	ssize_t size;

	va_start(arguments, path_format);
	size = format_path(path, path_format, arguments);
	va_end(arguments);
	if (size < 0)
		return (int)size;
	size = readlink(path, target, sizeof(target));
	if (size < 0)
		return -errno;
	buffer_add(out, target, (size_t)size);
	return buffer_status(out);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
			struct FTW *where UNUSED)
{
	return remove(path);
}

void file_remove_tree(const char *path)
{
	nftw(path, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

int file_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	for (ssize_t written; size > 0; next += written, size -= (size_t)written)
		if ((written = write(fd, next, size)) < 0)
			return -errno;
	return 0;
}
