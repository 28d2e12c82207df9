#include "server/travel/backing.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "protocol/maps_line.h"

enum {
	LARGEST_COPY = 2 << 20,
	QUIET_SECONDS = 600, /* a file of data that was written since may well be written again */
};

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* Package managers replace such a file by renaming, which leaves a mapping of it as it was. */
static bool is_system_file(const char *name)
{
	return starts_with(name, "/usr/") || starts_with(name, "/lib") ||
	       starts_with(name, "/etc/");
}

static unsigned elf_type_of(int fd)
{
	Elf64_Ehdr header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
			       memcmp(header.e_ident, ELFMAG, SELFMAG) == 0
		       ? header.e_type
		       : ET_NONE;
}

/* Opening a device can have effects, so `path`, which this closes, is looked at first. */
static bool open_if_mapped(int path, const struct mapping *mapping, struct held_file *file)
{
	*file = (struct held_file){ mapping->device, mapping->inode, .fd = -1 };
	if (path < 0)
		return false;
	if (fstat(path, &file->status) == 0 && S_ISREG(file->status.st_mode) &&
	    file->status.st_ino == mapping->inode)
		file->fd = file_open(O_RDONLY, "/proc/self/fd/%d", path);
	close(path);
	file->is_image = elf_type_of(file->fd) == ET_DYN || elf_type_of(file->fd) == ET_EXEC;
	return file->fd >= 0;
}

/* Only root can open a deleted library through /proc, but anyone a deleted program. */
static bool open_mapped(pid_t tid, struct mapping *mapping, struct held_file *file)
{
	do
		if (open_if_mapped(file_open(O_PATH, "/proc/%d/root%s", tid, mapping->name),
				   mapping, file))
			return true;
	while (maps_name_unescape(mapping->name));
	if (mapping->is_shared ||
	    (!open_if_mapped(file_open(O_PATH, "/proc/%d/exe", tid), mapping, file) &&
	     !open_if_mapped(file_open(O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
				       mapping->range.start, mapping->range.end),
			     mapping, file)))
		return false;
	if (!file->is_image)
		close(file->fd);
	return file->is_image;
}

static enum backing backing_of_file(const struct mapping *mapping, const struct held_file *file)
{
	if (is_system_file(mapping->name))
		return BACKING_HELD_FILE;
	if ((mapping->is_shared || elf_type_of(file->fd) == ET_NONE) &&
	    (time(NULL) - file->status.st_mtime < QUIET_SECONDS ||
	     starts_with(mapping->name, "/dev/")))
		return BACKING_VOLATILE;
	return file->status.st_size > LARGEST_COPY ? BACKING_HELD_FILE : BACKING_COPIED_FILE;
}

/* Most often a library that has been replaced since, or a memory file. */
static enum backing backing_of_nameless(const struct mapping *mapping)
{
	if (mapping->is_shared || starts_with(mapping->name, "/dev/"))
		return BACKING_VOLATILE;
	return is_system_file(mapping->name) || range_size(mapping->range) > LARGEST_COPY
		       ? BACKING_HELD_FILE
		       : BACKING_COPIED_FILE;
}

unsigned held_files_add(struct held_files *files, struct held_file file, const char *path)
{
	const char *suffix = strstr(path, " (deleted)");

	file.path = strndup(path, suffix ? (size_t)(suffix - path) : PATH_MAX);
	if (file.path && array_push(&files->all, file))
		return (unsigned)files->all.count;
	free(file.path);
	close(file.fd);
	return 0;
}

static unsigned find_held(const struct held_files *files, const struct mapping *mapping)
{
	array_for_each(held, &files->all)
		if (held->device == mapping->device && held->inode == mapping->inode &&
		    !(held->is_copied && held_file_has_changed(held)))
			return (unsigned)(held - files->all.items) + 1;
	return 0;
}

enum backing backing_of(struct held_files *files, pid_t tid, const struct mapping *mapping,
			unsigned *number)
{
	struct mapping named;
	struct held_file file;
	enum backing backing;

	*number = 0;
	if (starts_with(mapping->name, "[vvar"))
		return BACKING_KERNEL;
	if (mapping->is_shared && (mapping->protection & PROT_WRITE))
		return BACKING_VOLATILE;
	if (!mapping->is_shared && (!mapping->inode || strcmp(mapping->name, "/dev/zero") == 0))
		return BACKING_PRIVATE;
	if ((*number = find_held(files, mapping)) && !held_file_at(files, *number)->is_copied)
		return BACKING_HELD_FILE;
	if (*number && !mapping->is_shared)
		return BACKING_COPIED_FILE;
	*number = 0;
	named = *mapping;
	if (!open_mapped(tid, &named, &file))
		return backing_of_nameless(mapping);
	backing = backing_of_file(mapping, &file);
	file.is_copied = backing == BACKING_COPIED_FILE;
	if (backing == BACKING_HELD_FILE ||
	    (file.is_copied && file.is_image && !mapping->is_shared))
		*number = held_files_add(files, file, named.name);
	else
		close(file.fd);
	return backing;
}

bool held_file_has_changed(const struct held_file *file)
{
	struct stat now;

	return fstat(file->fd, &now) < 0 || now.st_size != file->status.st_size ||
	       now.st_mtim.tv_sec != file->status.st_mtim.tv_sec ||
	       now.st_mtim.tv_nsec != file->status.st_mtim.tv_nsec;
}

bool held_files_have_changed(const struct held_files *files)
{
	array_for_each(held, &files->all)
		if (!held->is_copied && held_file_has_changed(held))
			return true;
	return false;
}

void held_files_free(struct held_files *files)
{
	array_for_each(held, &files->all) {
		if (held->fd >= 0)
			close(held->fd);
		free(held->path);
	}
	array_free(&files->all);
}
