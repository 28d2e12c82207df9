#include "server/history/origin.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "protocol/maps_line.h"

enum {
	SHARE_OF_DESCRIPTORS = 4,
	FUSE_MAGIC = 0x65735546,
};

static const char deleted_suffix[] = " (deleted)";

static struct code_file *files;

uint64_t code_file_id(const struct stat *status)
{
	const uint64_t facts[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
				   (uint64_t)status->st_mtim.tv_sec,
				   (uint64_t)status->st_mtim.tv_nsec };
	uint64_t id = 0;

	for (size_t i = 0; i < COUNT_OF(facts); i++) {
		id = (id ^ facts[i]) * UINT64_C(0x9e3779b97f4a7c15);
		id ^= id >> 29;
	}
	return id | 1;
}

struct code_file *code_file_find(const struct stat *status)
{
	uint64_t id = code_file_id(status);
	struct code_file *file;

	HASH_FIND(hh, files, &id, sizeof(id), file);
	return file;
}

static struct code_file *find_or_add_file(uint64_t id, const char *name)
{
	const char *suffix = strstr(name, deleted_suffix);
	struct code_file *file;

	HASH_FIND(hh, files, &id, sizeof(id), file);
	if (file || !(file = malloc(sizeof(*file))))
		return file;
	*file = (struct code_file){ .id = id,
				    .path = strndup(name,
						    suffix ? (size_t)(suffix - name) : PATH_MAX),
				    .fd = -1 };
	if (file->path)
		HASH_ADD(hh, files, id, sizeof(id), file);
	if (HASH_ADDED(file))
		return file;
	free(file->path);
	free(file);
	return NULL;
}

static void release_file(struct code_file *file)
{
	if (--file->references > 0)
		return;
	HASH_DEL(files, file); /* NOLINT(clang-analyzer-core.NullDereference): it is in there */
	if (file->fd >= 0)
		close(file->fd);
	buffer_free(&file->contents);
	free(file->path);
	free(file);
}

/* NFS and FUSE rename an open file in place of deleting it, which the program would notice. */
static bool may_hold(int fd)
{
	struct rlimit limit;
	struct statfs system;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       HASH_COUNT(files) < limit.rlim_cur / SHARE_OF_DESCRIPTORS &&
	       fstatfs(fd, &system) == 0 && system.f_type != NFS_SUPER_MAGIC &&
	       system.f_type != FUSE_MAGIC;
}

/* Only root can open a deleted library through /proc, but anyone a deleted program. */
static bool locate(pid_t tid, struct mapping *mapping, char *path, size_t size, struct stat *status)
{
	do {
		snprintf(path, size, "/proc/%d/root%s", tid, mapping->name);
		if (stat(path, status) == 0)
			return true;
	} while (maps_name_unescape(mapping->name));
	snprintf(path, size, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->range.start,
		 mapping->range.end);
	if (stat(path, status) == 0)
		return true;
	snprintf(path, size, "/proc/%d/exe", tid);
	return stat(path, status) == 0 && status->st_ino == mapping->inode;
}

static struct code_file *find_elf_file(pid_t tid, struct mapping mapping, bool holds)
{
	char path[PATH_MAX + 32], magic[SELFMAG];
	struct code_file *file = NULL;
	struct stat status;
	int fd;

	if (!locate(tid, &mapping, path, sizeof(path), &status) || !S_ISREG(status.st_mode))
		return NULL;
	file = code_file_find(&status);
	if (file && (file->fd >= 0 || !holds))
		return file;
	if ((fd = file_open(O_RDONLY | O_NONBLOCK, "%s", path)) < 0)
		return NULL;
	if (read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
		file = find_or_add_file(code_file_id(&status), mapping.name);
	if (file && file->fd < 0 && holds && may_hold(fd))
		file->fd = fd;
	else
		close(fd);
	return file;
}

/* The kernel has one for each ABI. */
static struct code_file *find_vdso(struct space *space, const struct mapping *mapping)
{
	struct code_file *file = find_or_add_file(space->arch->pointer_size, mapping->name);
	size_t size = range_size(mapping->range);

	if (file && file->contents.size == 0 && buffer_reserve(&file->contents, size))
		file->contents.size =
			space_read_some(space, mapping->range.start, file->contents.data, size);
	return file;
}

static addr_t bias_of(const struct mapping *mapping)
{
	return mapping->range.start - mapping->offset;
}

static struct origin *find_or_add_origin(struct origins *origins, struct code_file *file,
					 const struct mapping *mapping)
{
	struct origin *origin;

	array_for_each(known, &origins->all) {
		if ((origin = *known)->file != file || origin->bias != bias_of(mapping))
			continue;
		origin->range.start = MIN(origin->range.start, mapping->range.start);
		origin->range.end = MAX(origin->range.end, mapping->range.end);
		return origin;
	}
	file->references++;
	if (!array_reserve(&origins->all, 1) || !(origin = malloc(sizeof(*origin)))) {
		release_file(file);
		return NULL;
	}
	*origin = (struct origin){ file, bias_of(mapping), mapping->range, mapping->device,
				   .inode = mapping->inode };
	return origins->all.items[origins->all.count++] = origin;
}

struct origin *origin_of_mapping(struct origins *origins, struct space *space, pid_t tid,
				 const struct mapping *mapping)
{
	struct code_file *file = NULL;
	struct origin *origin;
	struct mapping named;

	if (origins->name_file) {
		named = *mapping;
		origins->name_file(origins->context, &named);
		mapping = &named;
	}
	if (mapping->name[0] == '/')
		file = find_elf_file(tid, *mapping, origins->holds_files);
	else if (strcmp(mapping->name, "[vdso]") == 0)
		file = find_vdso(space, mapping);
	origin = file ? find_or_add_origin(origins, file, mapping) : NULL;
	if (origin && origins->holds_files && !origin->is_holder) {
		origin->is_holder = true;
		file->holders++;
	}
	origins_forget(origins, space, mapping->range);
	(void)array_push(&origins->mappings,
			 (struct known_mapping){ space, mapping->range, origin });
	return origin;
}

struct origin *origin_at(struct origins *origins, struct space *space, pid_t tid, addr_t address)
{
	struct mapping mapping;

	array_for_each(known, &origins->mappings)
		if (known->space == space && range_contains(known->range, address))
			return known->origin;
	return mapping_find(tid, address, &mapping) < 0
		       ? NULL
		       : origin_of_mapping(origins, space, tid, &mapping);
}

void origins_forget(struct origins *origins, const struct space *space, struct range range)
{
	for (size_t i = origins->mappings.count; i-- > 0;)
		if (origins->mappings.items[i].space == space &&
		    range_overlaps(origins->mappings.items[i].range, range))
			array_swap_remove(&origins->mappings, i);
}

bool origins_have(const struct origins *origins, const struct code_file *file)
{
	array_for_each(origin, &origins->all)
		if ((*origin)->file == file)
			return true;
	return false;
}

void origins_let_go(struct origins *origins)
{
	array_for_each(origin, &origins->all) {
		struct code_file *file = (*origin)->file;

		file->holders -= (*origin)->is_holder;
		(*origin)->is_holder = false;
		if (file->holders == 0 && file->fd >= 0) {
			close(file->fd);
			file->fd = -1;
		}
	}
}

static bool note_mapped(void *context, const struct mapping *mapping)
{
	struct origins *origins = context;

	array_for_each(origin, &origins->all)
		(*origin)->is_mapped |= (*origin)->inode == mapping->inode &&
					(*origin)->device == mapping->device &&
					(*origin)->bias == bias_of(mapping);
	return false;
}

void origins_check_mapped(struct origins *origins, pid_t tid)
{
	array_for_each(origin, &origins->all)
		(*origin)->is_mapped = false;
	mappings_search(tid, note_mapped, origins);
}

void origins_prune(struct origins *origins,
		   bool (*is_needed)(void *context, const struct origin *origin), void *context)
{
	origins->mappings.count = 0;
	for (size_t i = origins->all.count; i-- > 0;) {
		struct origin *origin = origins->all.items[i];

		if (is_needed && is_needed(context, origin))
			continue;
		release_file(origin->file);
		free(origin);
		array_swap_remove(&origins->all, i);
	}
}

void origins_free(struct origins *origins)
{
	origins_let_go(origins);
	origins_prune(origins, NULL, NULL);
	array_free(&origins->all);
	array_free(&origins->mappings);
}

uint64_t code_file_id_of_program(pid_t tid)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	return stat(path, &status) == 0 ? code_file_id(&status) : 0;
}

bool code_file_read(const struct code_file *file, uint64_t offset, void *data, size_t size)
{
	const struct buffer *contents = &file->contents;
	struct stat status;
	bool is_read;
	int fd;

	memset(data, 0, size);
	if (contents->size > 0) {
		if (offset < contents->size)
			memcpy(data, contents->data + offset, MIN(size, contents->size - offset));
		return true;
	}
	fd = file->fd >= 0 ? file->fd : file_open(O_RDONLY | O_NONBLOCK, "%s", file->path);
	is_read = fd >= 0 && fstat(fd, &status) == 0 && code_file_id(&status) == file->id &&
		  pread(fd, data, size, (off_t)offset) >= 0;
	if (fd >= 0 && fd != file->fd)
		close(fd);
	return is_read;
}
