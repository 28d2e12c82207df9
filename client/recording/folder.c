#include "client/recording/folder.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum {
	DISK_BLOCK = 4096
};

/* Making this folder claims the recording's, as only one process can succeed. */
static const char claim_name[] = "traces";

static bool is_empty_folder(const char *path)
{
	DIR *folder = opendir(path);
	size_t count = 0;

	if (!folder)
		return false;
	while (count <= 2 && readdir(folder))
		count++;
	closedir(folder);
	return count == 2;
}

static void note_failure(struct folder *folder, int status, const char *path)
{
	if (!folder->failure)
		folder->failure =
			error_system(&folder->failure_text, status, "cannot write %s", path);
}

static int claim(struct folder *folder, struct error *error)
{
	struct buffer path = { 0 };
	int status = mkdir(folder->path, S_IRWXU) < 0 ? -errno : 0;

	folder->was_there = status == -EEXIST;
	if (folder->was_there && is_empty_folder(folder->path))
		status = 0;
	buffer_printf(&path, "%s/%s", folder->path, claim_name);
	if (status == 0 && mkdir(buffer_string(&path), S_IRWXU) < 0)
		status = -errno;
	buffer_free(&path);
	if (status == -EEXIST)
		return error_set(error, status,
				 "%s already exists; remove it or choose another name",
				 folder->path);
	if (status == -ENOSPC || status == -EDQUOT)
		note_failure(folder, status, folder->path);
	else if (status < 0)
		return error_system(error, status, "cannot create %s", folder->path);
	chmod(folder->path, S_IRWXU);
	folder->is_temporary = true;
	return 0;
}

int folder_create(struct folder *folder, const char *path, struct error *error)
{
	size_t length = strlen(path);
	int status;

	while (length > 1 && path[length - 1] == '/')
		length--;
	*folder = (struct folder){ .path = strndup(path, length) };
	if (!folder->path)
		return error_no_memory(error);
	if (length == 0 || strcmp(basename(folder->path), ".") == 0)
		status = error_set(error, -EINVAL,
				   "the recording needs a folder with a name of its own");
	else
		status = claim(folder, error);
	if (status < 0)
		folder_close(folder);
	return status;
}

/* The program may have deleted the folder, as `git clean` does. Returns an errno on failure. */
static int create_file(const struct folder *folder, char *path)
{
	char *slash = strrchr(path, '/');
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	    fd = open(path, flags, S_IRUSR | S_IWUSR);

	if (fd >= 0 || errno != ENOENT)
		return fd < 0 ? -errno : fd;
	mkdir(folder->path, S_IRWXU);
	*slash = '\0';
	mkdir(path, S_IRWXU);
	*slash = '/';
	fd = open(path, flags, S_IRUSR | S_IWUSR);
	return fd < 0 ? -errno : fd;
}

static int write_and_rename(const struct folder *folder, char *draft, const char *path,
			    const char *text)
{
	int fd = create_file(folder, draft), status;

	if (fd < 0)
		return fd;
	status = file_write_all(fd, text, strlen(text)) ?: file_write_all(fd, "\n", 1);
	if ((close(fd) < 0 && status == 0) || (status == 0 && rename(draft, path) < 0))
		status = -errno;
	if (status < 0)
		unlink(draft);
	return status;
}

int folder_replace(struct folder *folder, const char *name, const char *text, struct error *error)
{
	struct buffer path = { 0 }, draft = { 0 };
	int status;

	buffer_printf(&path, "%s/%s", folder->path, name);
	buffer_printf(&draft, "%s.new", buffer_string(&path));
	buffer_string(&draft);
	status = folder->failure ?: buffer_status(&path) ?: buffer_status(&draft) ?: write_and_rename(folder, draft.data, path.data, text);
	if (status < 0) {
		note_failure(folder, status, buffer_string(&path));
		*error = folder->failure_text;
	}
	buffer_free(&path);
	buffer_free(&draft);
	return status;
}

static void delete_removed(struct folder *folder)
{
	array_for_each(path, &folder->removed) {
		unlink(*path);
		free(*path);
	}
	array_free(&folder->removed);
}

void folder_commit(struct folder *folder)
{
	delete_removed(folder);
	for (struct stored_file *file = folder->files; file; file = file->hh.next)
		file->is_described = !file->is_unfinished;
	folder->changes = 0;
}

void folder_lock(const struct folder *folder)
{
	flock(file_open(O_RDONLY | O_DIRECTORY, "%s", folder->path), LOCK_EX);
}

void folder_await_writer(const struct folder *folder)
{
	int fd = file_open(O_RDONLY | O_DIRECTORY, "%s", folder->path);

	if (fd < 0)
		return;
	flock(fd, LOCK_SH);
	close(fd);
}

static void free_file(struct stored_file *file)
{
	buffer_free(&file->spilled);
	free(file->name);
	free(file->path);
	free(file);
}

/* A file that is kept in memory, or borrowed, has a path elsewhere. */
static bool is_in_folder(const struct folder *folder, const struct stored_file *file)
{
	size_t length = strlen(folder->path);

	return strncmp(file->path, folder->path, length) == 0 && file->path[length] == '/' &&
	       strcmp(file->path + length + 1, file->name) == 0;
}

/* Only what a recording has is deleted, since the program may have put files here too. */
static void delete_folder(struct folder *folder)
{
	static const char *const own[] = { "recording.json", "trace.json", "images",  "memory",
					   "snapshots",	     "replays",	   claim_name };
	int fd = file_open(O_RDONLY | O_DIRECTORY, "%s", folder->path);

	delete_removed(folder);
	for (struct stored_file *file = folder->files; file; file = file->hh.next)
		unlinkat(fd, file->name, 0);
	for (size_t i = 0; i < COUNT_OF(own); i++)
		unlinkat(fd, own[i], strchr(own[i], '.') ? 0 : AT_REMOVEDIR);
	if (fd >= 0)
		close(fd);
	if (!folder->was_there)
		rmdir(folder->path);
}

void folder_close(struct folder *folder)
{
	if (folder->is_temporary)
		delete_folder(folder);
	hash_drain(file, folder->files)
		free_file(file);
	array_for_each(path, &folder->removed)
		free(*path);
	array_free(&folder->removed);
	free(folder->path);
	*folder = (struct folder){ 0 };
}

static int copy_into(struct folder *folder, struct stored_file *file, struct error *error)
{
	struct folder_writer writer;
	const uint8_t *bytes;
	int status = stored_file_map(file, &bytes, error);

	if (status < 0)
		return status;
	status = folder_begin(folder, &writer, error, "%s", file->name)
			 ?: folder_write(&writer, (const char *)bytes, file->size, error);
	stored_file_unmap(file, bytes);
	return folder_end(folder, &writer, status, error) ?: folder->failure;
}

static void swap_paths(char **a, char **b)
{
	char *old = *a;

	*a = *b;
	*b = old;
}

/* The recording points at its files, so each keeps its place in memory and takes a new path. */
int folder_move(struct folder *folder, const char *path, struct error *error)
{
	struct stored_file *file;
	struct folder copy;
	int status = folder_create(&copy, path, error);

	for (file = folder->files; file && status == 0; file = file->hh.next)
		status = copy_into(&copy, file, error);
	if (status == 0 && (status = copy.failure) == 0) {
		delete_folder(folder);
		for (file = folder->files; file; file = file->hh.next)
			swap_paths(&file->path, &folder_find(&copy, file->name)->path);
		swap_paths(&folder->path, &copy.path);
		folder->failure = 0;
		folder->was_there = copy.is_temporary = false;
	}
	folder_close(&copy);
	return status;
}

struct stored_file *folder_find(const struct folder *folder, const char *name)
{
	struct stored_file *file;

	HASH_FIND_STR(folder->files, name, file);
	return file;
}

bool folder_has_unused(const struct folder *folder, const char *name)
{
	struct buffer path = { 0 };
	bool has_unused = false;
	struct dirent *entry;
	DIR *listing;

	buffer_printf(&path, "%s/%s", folder->path, name);
	listing = opendir(buffer_string(&path));
	while (listing && !has_unused && (entry = readdir(listing))) {
		const struct stored_file *file;

		buffer_clear(&path);
		buffer_printf(&path, "%s/%s", name, entry->d_name);
		file = folder_find(folder, buffer_string(&path));
		has_unused = *entry->d_name != '.' && (!file || file->users == 0);
	}
	if (listing)
		closedir(listing);
	buffer_free(&path);
	return has_unused;
}

struct stored_file *folder_list(struct folder *folder, const char *name)
{
	struct stored_file *file = folder_find(folder, name);

	if (file || !(file = calloc(1, sizeof(*file))))
		return file;
	if (asprintf(&file->path, "%s/%s", *name == '/' ? "" : folder->path,
		     name + (*name == '/')) < 0)
		file->path = NULL;
	if (file->path && (file->name = strdup(name)))
		HASH_ADD_STR(folder->files, name, file);
	if (HASH_ADDED(file))
		return file;
	free_file(file);
	return NULL;
}

void folder_remove(struct folder *folder, struct stored_file *file)
{
	if (!file)
		return;
	if (file->is_described && array_push(&folder->removed, file->path))
		file->path = NULL;
	else if (!folder->is_read_only && is_in_folder(folder, file))
		unlink(file->path);
	folder->size -= roundup(file->size, DISK_BLOCK);
	folder->changes++;
	HASH_DEL(folder->files, file);
	free_file(file);
}

/* A file that was removed may still be on disk, for the sake of the description there. */
static void forget_removal(struct folder *folder, const char *path)
{
	for (size_t i = folder->removed.count; i-- > 0;) {
		if (strcmp(folder->removed.items[i], path) == 0) {
			unlink(path);
			free(folder->removed.items[i]);
			array_swap_remove(&folder->removed, i);
		}
	}
}

int folder_begin(struct folder *folder, struct folder_writer *writer, struct error *error,
		 const char *name_format, ...)
{
	char name[NAME_MAX];
	va_list arguments;

	va_start(arguments, name_format);
	vsnprintf(name, sizeof(name), name_format, arguments);
	va_end(arguments);
	*writer = (struct folder_writer){ folder, folder_list(folder, name), -1 };
	if (!writer->file)
		return error_no_memory(error);
	writer->file->is_trusted = writer->file->is_unfinished = true;
	folder->changes++;
	if (folder->is_read_only)
		return 0;
	if (!folder->failure && (writer->fd = create_file(folder, writer->file->path)) == -EEXIST) {
		forget_removal(folder, writer->file->path);
		writer->fd = create_file(folder, writer->file->path);
	}
	if (writer->fd < 0)
		note_failure(folder, writer->fd, writer->file->path);
	return 0;
}

/* Takes back what the disk has of the file. */
static void spill(struct folder_writer *writer, int status)
{
	struct stored_file *file = writer->file;

	note_failure(writer->folder, status, file->path);
	if (file_read(&file->spilled, "%s", file->path) < 0 || file->spilled.size < file->size)
		file->spilled.failed = true;
	file->spilled.size = MIN(file->spilled.size, file->size);
	unlink(file->path);
	close(writer->fd);
	writer->fd = -1;
}

int folder_write(void *context, const char *data, size_t size, struct error *error)
{
	struct folder_writer *writer = context;
	struct stored_file *file = writer->file;
	int status;

	if (size == 0)
		return 0;
	if (writer->fd >= 0 && (status = file_write_all(writer->fd, data, size)) < 0)
		spill(writer, status);
	if (writer->fd < 0)
		buffer_add(&file->spilled, data, size);
	file->checksum = libdeflate_crc32(file->checksum, data, size);
	writer->folder->size +=
		roundup(file->size + size, DISK_BLOCK) - roundup(file->size, DISK_BLOCK);
	file->size += size;
	return file->spilled.failed ? error_no_memory(error) : 0;
}

static void read_from(struct stored_file *file, char *path)
{
	free(file->path);
	file->path = path;
	buffer_free(&file->spilled);
}

/* libelf and libipt open an ELF file by its path. The descriptor stays open for good. */
static void give_path_in_memory(struct stored_file *file)
{
	int fd = memfd_create("recording", MFD_CLOEXEC);
	char *path;

	if (fd >= 0 && file_write_all(fd, file->spilled.data, file->size) == 0 &&
	    asprintf(&path, "/proc/self/fd/%d", fd) >= 0)
		read_from(file, path);
	else if (fd >= 0)
		close(fd);
}

int folder_end(struct folder *folder, struct folder_writer *writer, int status, struct error *error)
{
	struct stored_file *file = writer->file;

	if (file)
		file->is_unfinished = false;
	if (file && writer->fd >= 0 && close(writer->fd) < 0 && status == 0)
		status = error_system(error, -errno, "cannot write %s", file->path);
	if (status < 0) {
		folder_remove(folder, file);
		writer->file = NULL;
	} else if (file && file->spilled.size > SELFMAG &&
		   memcmp(file->spilled.data, ELFMAG, SELFMAG) == 0) {
		give_path_in_memory(file);
	}
	return status;
}

void stored_file_borrow(struct stored_file *file, const char *path)
{
	struct stored_file other = { .path = strdup(path),
				     .size = file->size,
				     .checksum = file->checksum };
	struct error ignored;

	if (other.path && file->spilled.data && stored_file_check_size(&other, &ignored) == 0 &&
	    stored_file_check(&other, &ignored) == 0)
		read_from(file, other.path);
	else
		free(other.path);
}

int stored_file_check_size(const struct stored_file *file, struct error *error)
{
	struct stat status;

	if (stat(file->path, &status) < 0)
		return error_system(error, -errno, "the recording is damaged: cannot read %s",
				    file->path);
	if (!S_ISREG(status.st_mode))
		return error_set(error, -EBADMSG, "the recording is damaged: %s is not a file",
				 file->path);
	if ((uint64_t)status.st_size != file->size)
		return error_set(error, -EBADMSG,
				 "the recording is %s: %s has %jd bytes, and should have %" PRIu64,
				 (uint64_t)status.st_size < file->size ? "truncated" : "damaged",
				 file->path, (intmax_t)status.st_size, file->size);
	return 0;
}

/* By reading, since a mapping would count as our memory. */
int stored_file_check(struct stored_file *file, struct error *error)
{
	uint8_t chunk[64 << 10];
	uint32_t checksum = 0;
	ssize_t size;
	int fd;

	if (file->is_trusted)
		return 0;
	if ((fd = file_open(O_RDONLY, "%s", file->path)) < 0)
		return error_system(error, fd, "cannot open %s", file->path);
	while ((size = read(fd, chunk, sizeof(chunk))) > 0)
		checksum = libdeflate_crc32(checksum, chunk, (size_t)size);
	close(fd);
	if (size < 0 || checksum != file->checksum)
		return error_set(error, -EBADMSG,
				 "the recording is damaged: %s does not match its checksum",
				 file->path);
	file->is_trusted = true;
	return 0;
}

int stored_file_map(struct stored_file *file, const uint8_t **bytes, struct error *error)
{
	int fd, status = stored_file_check(file, error);
	void *mapping;

	*bytes = (const uint8_t *)file->spilled.data;
	if (status < 0 || file->size == 0 || *bytes)
		return status;
	if ((fd = file_open(O_RDONLY, "%s", file->path)) < 0)
		return error_system(error, fd, "cannot open %s", file->path);
	mapping = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapping == MAP_FAILED)
		status = error_system(error, -errno, "cannot read %s", file->path);
	else
		*bytes = mapping;
	close(fd);
	return status;
}

void stored_file_unmap(const struct stored_file *file, const uint8_t *bytes)
{
	if (bytes && !file->spilled.data)
		munmap((void *)bytes, file->size);
}
