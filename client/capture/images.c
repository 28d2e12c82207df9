#include "client/capture/images.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/debuginfo/debug_file.h"
#include "client/export/progress.h"

enum {
	LONGEST_NAME = 64
};

static const char deleted_suffix[] = " (deleted)";

struct known_file {
	struct file_id {
		uint64_t device, inode;
	} id;
	struct image *image; /* NULL if it could not be had */
	UT_hash_handle hh;
};

/* A copy in progress. Only a fault of ours or of the connection is worth ending the recording. */
struct copy {
	struct folder_writer writer;
	bool is_fault_ours;
};

struct debug_search {
	struct image_fetcher *fetcher;
	Elf *owner;
	bool (*matches)(Elf *owner, Elf *candidate);
	struct stored_file *found;
	struct buffer *path; /* gets where `found` came from; may be NULL */
	struct error *error;
	int status;
};

/* The name is plain enough for any file system and any archive. */
static int begin_copy(struct image_fetcher *fetcher, const char *path, struct copy *copy,
		      struct error *error)
{
	const char *base = basename(path);
	char name[LONGEST_NAME + 1] = "";

	for (size_t i = 0; i < LONGEST_NAME && base[i]; i++)
		name[i] = isalnum((unsigned char)base[i]) || strchr(".+-", base[i]) ? base[i] : '_';
	*copy = (struct copy){ 0 };
	return folder_begin(&fetcher->recording->folder, &copy->writer, error, "images/%u-%s",
			    fetcher->files++, name);
}

static int write_copy(void *context, const char *data, size_t size, struct error *error)
{
	struct copy *copy = context;
	int status;

	if (copy->writer.file->size == 0 && (size < SELFMAG || memcmp(data, ELFMAG, SELFMAG) != 0))
		return -ENOEXEC;
	progress_show("copying %s: %" PRIu64 " KiB", copy->writer.file->name,
		      copy->writer.file->size >> 10);
	status = folder_write(&copy->writer, data, size, error);
	copy->is_fault_ours = status < 0;
	return status;
}

/* Leaves `*file` NULL if `source` cannot be read. */
static int copy_file(struct image_fetcher *fetcher, const char *path, const char *source,
		     bool is_ours, struct stored_file **file, struct error *error)
{
	struct copy copy;
	int status = begin_copy(fetcher, path, &copy, error);

	*file = NULL;
	if (status < 0)
		return status;
	status = target_stream_file(is_ours ? NULL : fetcher->target, source, write_copy, &copy,
				    error);
	progress_end();
	copy.is_fault_ours |= status == 0;
	status = folder_end(&fetcher->recording->folder, &copy.writer, status, error);
	if ((*file = copy.writer.file))
		stored_file_borrow(*file, path);
	return copy.is_fault_ours || status == -ETIMEDOUT || status == -ECONNRESET ||
			       status == -EPROTO
		       ? status
		       : 0;
}

static bool is_wanted(const struct debug_search *search, const char *path)
{
	struct error ignored;
	Elf *candidate = elf_file_open(path, &ignored);
	bool matches = candidate && search->matches(search->owner, candidate);

	elf_end(candidate);
	return matches;
}

/* This machine is tried first, since it has the debug files that a board does without. */
static bool try_debug_file(void *context, const char *path)
{
	struct debug_search *search = context;
	bool is_ours = is_wanted(search, path);

	search->status =
		copy_file(search->fetcher, path, path, is_ours, &search->found, search->error);
	if (search->found && !is_ours && !is_wanted(search, search->found->path)) {
		folder_remove(&search->fetcher->recording->folder, search->found);
		search->found = NULL;
	}
	if (search->found && search->path)
		buffer_add_string(search->path, path);
	return search->found || search->status < 0;
}

/* A relative link to a dwz supplement starts from the folder of `path`, where `owner` was. */
static int fetch_supplement(struct image_fetcher *fetcher, struct image *image, Elf *owner,
			    const char *path, struct error *error)
{
	struct debug_search search = { fetcher, owner, debug_file_is_supplement, .error = error };

	debug_file_search_supplement(owner, path, fetcher->debug_directories, try_debug_file,
				     &search);
	image->supplement = search.found;
	return search.status;
}

static int fetch_debug_files(struct image_fetcher *fetcher, struct image *image, Elf *binary,
			     struct error *error)
{
	struct buffer path = { 0 };
	struct debug_search search = { fetcher, binary, debug_file_matches, .path = &path,
				       .error = error };
	Elf *debug;
	int status;

	if (!debug_file_has_dwarf(binary))
		debug_file_search(binary, image->path, fetcher->debug_directories, try_debug_file,
				  &search);
	image->debug = search.found;
	debug = image->debug ? elf_file_open(image->debug->path, error) : NULL;
	status = search.status
			 ?: fetch_supplement(fetcher, image, debug ?: binary,
					     debug ? buffer_string(&path) : image->path, error);
	elf_end(debug);
	buffer_free(&path);
	return status;
}

static struct image *find_twin(const struct recording *recording, const char *path,
			       const struct stored_file *file)
{
	array_for_each(image, &recording->images)
		if ((*image)->binary->size == file->size &&
		    (*image)->binary->checksum == file->checksum &&
		    strcmp((*image)->path, path) == 0)
			return *image;
	return NULL;
}

static int add_image(struct image_fetcher *fetcher, const char *path, struct stored_file *file,
		     struct image **image, struct error *error)
{
	Elf *binary;
	int status;

	*image = file ? find_twin(fetcher->recording, path, file) : NULL;
	if (!file || *image || !(binary = elf_file_open(file->path, error))) {
		folder_remove(&fetcher->recording->folder, file);
		return 0;
	}
	if ((*image = recording_add_image(fetcher->recording, path))) {
		(*image)->binary = file;
		status = fetch_debug_files(fetcher, *image, binary, error);
	} else {
		status = error_system(error, -ENOMEM, "cannot copy %s", path);
	}
	elf_end(binary);
	return status;
}

int image_fetch(struct image_fetcher *fetcher, const char *path, const char *source,
		struct image **image, struct error *error)
{
	struct stored_file *file;

	return copy_file(fetcher, path, source, false, &file, error)
		       ?: add_image(fetcher, path, file, image, error);
}

int image_from_memory(struct image_fetcher *fetcher, const char *path, const struct buffer *bytes,
		      struct image **image, struct error *error)
{
	struct copy copy;
	int status = begin_copy(fetcher, path, &copy, error)
			     ?: folder_write(&copy.writer, bytes->data, bytes->size, error);

	return folder_end(&fetcher->recording->folder, &copy.writer, status, error)
		       ?: add_image(fetcher, path, copy.writer.file, image, error);
}

static int fetch_vdso(struct image_fetcher *fetcher, const char *name, struct range range,
		      struct image **image, struct error *error)
{
	struct buffer bytes = { 0 };
	int status = fetcher->target->tid
			     ? target_read_memory(fetcher->target, range, &bytes, error)
			     : 0;

	if (status == 0 && bytes.size > 0)
		status = image_from_memory(fetcher, name, &bytes, image, error);
	buffer_free(&bytes);
	return status;
}

/* A file that has lost its name can still be opened through /proc; a library, only by root. */
static int fetch_named(struct image_fetcher *fetcher, const char *program, struct range range,
		       char *name, struct image **image, struct error *error)
{
	size_t length = strlen(name), suffix = strlen(deleted_suffix);
	pid_t tid = fetcher->target->tid;
	char source[96];
	int status;

	if (length < suffix || strcmp(name + length - suffix, deleted_suffix) != 0)
		return image_fetch(fetcher, name, name, image, error);
	if (strcmp(name, program) == 0)
		snprintf(source, sizeof(source), "/proc/%d/exe", tid);
	else
		snprintf(source, sizeof(source), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
			 range.start, range.end);
	name[length - suffix] = '\0';
	status = image_fetch(fetcher, name, source, image, error);
	name[length - suffix] = *deleted_suffix;
	return status;
}

int image_fetch_mapped(struct image_fetcher *fetcher, const char *program,
		       const struct maps_line *mapping, struct image **image, struct error *error)
{
	char *name = strndup(mapping->name.next, scanner_left(&mapping->name));
	int status = 0;

	*image = NULL;
	if (!name)
		return error_no_memory(error);
	if (strcmp(name, "[vdso]") == 0)
		status = fetch_vdso(fetcher, name, mapping->range, image, error);
	else if (*name == '/')
		status = fetch_named(fetcher, program, mapping->range, name, image, error);
	if (status == 0 && !*image && maps_name_unescape(name))
		status = fetch_named(fetcher, program, mapping->range, name, image, error);
	free(name);
	return status;
}

struct image **image_fetcher_slot(struct image_fetcher *fetcher, uint64_t device, uint64_t inode,
				  bool *is_new)
{
	struct file_id id = { device, inode };
	struct known_file *file;

	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it misreads uthash */
	HASH_FIND(hh, fetcher->known, &id, sizeof(id), file);
	*is_new = !file;
	if (file)
		return &file->image;
	if (!(file = calloc(1, sizeof(*file))))
		return NULL;
	file->id = id;
	HASH_ADD(hh, fetcher->known, id, sizeof(id), file);
	if (HASH_ADDED(file))
		return &file->image;
	free(file);
	return NULL;
}

void image_fetcher_forget(struct image_fetcher *fetcher)
{
	hash_drain(file, fetcher->known)
		free(file);
}
