#include "client/debug/sysroot.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "client/debuginfo/debug_file.h"
#include "client/debuginfo/elf_file.h"

enum {
	LONGEST_NAME = PATH_MAX / 2 /* the rest is for the folder of links */
};

static const struct sysroot_file *find_name(const struct sysroot *sysroot, const char *name)
{
	array_for_each(entry, &sysroot->files)
		if (strcmp(entry->name, name) == 0)
			return entry;
	return NULL;
}

const char *sysroot_name_of(const struct sysroot *sysroot, const struct image *image)
{
	array_for_each(entry, &sysroot->files)
		if (entry->file == image->binary)
			return entry->name;
	return NULL;
}

/* Names come from the recording, and must not lead out of the folder of links. */
static bool is_safe(struct scanner name)
{
	if (scanner_left(&name) > LONGEST_NAME || !scan_char(&name, '/') || name.end[-1] == '/')
		return false;
	while (!scan_end(&name)) {
		struct scanner part = scan_field(&name, '/');

		if (scan_equals(&part, "..") || scanner_left(&part) > NAME_MAX)
			return false;
	}
	return true;
}

/* A name that is unsafe or taken is passed over. False if memory ran out. */
static PRINTF_LIKE(3) bool add_file(struct sysroot *sysroot, const struct stored_file *file,
				    const char *format, ...)
{
	struct buffer raw = { 0 }, name = { 0 };
	va_list arguments;
	bool has_memory;

	va_start(arguments, format);
	buffer_vprintf(&raw, format, arguments);
	va_end(arguments);
	text_add_printable(&name, raw.data, raw.size);
	buffer_string(&name);
	has_memory = !raw.failed && !name.failed && array_reserve(&sysroot->files, 1);
	if (has_memory && is_safe(scanner_of_buffer(&name)) && !find_name(sysroot, name.data))
		sysroot->files.items[sysroot->files.count++] =
			(struct sysroot_file){ name.data, file };
	else
		buffer_free(&name);
	buffer_free(&raw);
	return has_memory;
}

static bool add_by_build_id(struct sysroot *sysroot, const struct stored_file *file, Elf *elf)
{
	struct buffer name = { 0 };
	bool has_memory = !debug_file_name_by_id(elf, &name) ||
			  add_file(sysroot, file, SYSROOT_DEBUG_FOLDER "/%s", buffer_string(&name));

	buffer_free(&name);
	return has_memory;
}

/* GDB follows a debug link from the binary's own folder, and resolves symbolic links first. */
static bool add_by_debug_link(struct sysroot *sysroot, const struct image *image, const char *name)
{
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(image->module.binary, &checksum);
	char stored[PATH_MAX];

	if (!link || !realpath(image->binary->path, stored))
		return true;
	return add_file(sysroot, image->debug, "%.*s.debug/%s", (int)(basename(name) - name), name,
			link) &&
	       add_file(sysroot, image->debug, SYSROOT_DEBUG_FOLDER "%.*s%s",
			(int)(basename(stored) - stored), stored, link);
}

static bool add_debug_files(struct sysroot *sysroot, const struct image *image, const char *name)
{
	if (image->supplement &&
	    !add_by_build_id(sysroot, image->supplement, image->module.supplement))
		return false;
	return !image->debug || (add_by_build_id(sysroot, image->debug, image->module.debug) &&
				 add_by_debug_link(sysroot, image, name));
}

static bool add_image(struct sysroot *sysroot, const struct image *image)
{
	const char *name;

	if (strcmp(image->path, "[vdso]") == 0)
		return true;
	if (!add_file(sysroot, image->binary, "%s", image->path) ||
	    (!sysroot_name_of(sysroot, image) &&
	     !add_file(sysroot, image->binary, "/image-%zu", image->index)))
		return false;
	return !(name = sysroot_name_of(sysroot, image)) || add_debug_files(sysroot, image, name);
}

typedef ARRAY(struct image *) image_list;

/* GDB looks for the dynamic loader by the name in the program, which is mostly that of a link. */
static bool add_loader(struct sysroot *sysroot, const struct image *user, const image_list *images)
{
	GElf_Shdr header;
	Elf_Data *name =
		elf_getdata(elf_file_section(user->module.binary, ".interp", &header), NULL);

	array_for_each(image, images)
		if (name && name->d_buf && fnmatch("ld-*.so*", (*image)->module.name, 0) == 0)
			return add_file(sysroot, (*image)->binary, "%.*s",
					(int)MIN(name->d_size, PATH_MAX), (char *)name->d_buf);
	return true;
}

int sysroot_init(struct sysroot *sysroot, const struct debuggee *debuggee, struct error *error)
{
	image_list images = { 0 };
	bool has_memory = true;

	*sysroot = (struct sysroot){ .debuggee = debuggee };
	array_for_each(image, &debuggee->process->replay.images)
		if (!image_module(*image, error))
			return -EBADMSG;
	array_for_each(image, &debuggee->process->replay.images)
		has_memory &= array_push(&images, *image);
	array_for_each(placed, &debuggee->layout.images)
		has_memory &= array_push(&images, placed->image);
	array_for_each(image, &images)
		has_memory = has_memory && add_image(sysroot, *image);
	array_for_each(image, &images)
		has_memory = has_memory && add_loader(sysroot, *image, &images);
	array_free(&images);
	return has_memory ? 0 : error_no_memory(error);
}

void sysroot_free(struct sysroot *sysroot)
{
	array_for_each(entry, &sysroot->files)
		free(entry->name);
	array_free(&sysroot->files);
}

static int open_copy_of(const struct buffer *text)
{
	int fd = memfd_create("maps", MFD_CLOEXEC);

	if (fd < 0 || write(fd, text->data, text->size) == (ssize_t)text->size)
		return fd < 0 ? -errno : fd;
	close(fd);
	return -EIO;
}

int sysroot_open_file(void *context, const char *name, int flags)
{
	const struct sysroot *sysroot = context;
	const struct sysroot_file *entry = find_name(sysroot, name);

	if ((flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)))
		return -EROFS;
	if (fnmatch("/proc/*/maps", name, 0) == 0)
		return open_copy_of(&sysroot->debuggee->snapshot.mappings);
	return entry ? file_open(O_RDONLY, "%s", entry->file->path) : -ENOENT;
}

/* Every link leads to a regular file, so no later name can pass through one. */
static int make_link(const struct sysroot_file *entry, const char *folder)
{
	char path[PATH_MAX], target[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", folder, entry->name);
	for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, S_IRWXU);
		*slash = '/';
	}
	return realpath(entry->file->path, target) && symlink(target, path) == 0 ? 0 : -errno;
}

int sysroot_make_links(const struct sysroot *sysroot, const char *folder, struct error *error)
{
	array_for_each(entry, &sysroot->files) {
		int status = make_link(entry, folder);

		if (status < 0 && status != -EEXIST && status != -ENOTDIR)
			return error_system(error, status, "cannot make a link to %s in %s",
					    entry->file->path, folder);
	}
	return 0;
}
