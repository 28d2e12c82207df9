#include "client/recording/storage.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "client/recording/hit_file.h"
#include "client/recording/lldb_bundle.h"
#include "client/recording/manifest.h"

static bool has_file(const struct folder *folder, const char *name)
{
	struct buffer path = { 0 };
	bool found;

	buffer_printf(&path, "%s/%s", folder->path, name);
	found = access(buffer_string(&path), F_OK) == 0 || errno != ENOENT;
	buffer_free(&path);
	return found;
}

/* LLDB is given the description itself, so that is taken here too. */
static int open_description(struct recording *recording, const char *path, struct error *error)
{
	const char *name = basename(path);

	recording->folder.path = name == path ? strdup(".") : strndup(path, name - path - 1);
	if (!recording->folder.path)
		return error_system(error, -ENOMEM, "cannot read %s", path);
	if (strcmp(name, MANIFEST_NAME) == 0 ||
	    (strcmp(name, LLDB_BUNDLE_NAME) == 0 && has_file(&recording->folder, MANIFEST_NAME)))
		return manifest_read(recording, error);
	if (!strcasestr(name, ".json"))
		return error_set(
			error, -ENOTDIR,
			"%s is not a recording, which is a folder; unpack it if it is an archive",
			path);
	return lldb_bundle_read(recording, name, error);
}

int recording_open(struct recording *recording, const char *path, struct error *error)
{
	struct stat status;

	*recording = (struct recording){ 0 };
	if (stat(path, &status) < 0)
		return error_system(error, -errno, "cannot open %s", path);
	if (!S_ISDIR(status.st_mode))
		return open_description(recording, path, error);
	if (!(recording->folder.path = strdup(path)))
		return error_system(error, -ENOMEM, "cannot read %s", path);
	folder_await_writer(&recording->folder);
	if (has_file(&recording->folder, MANIFEST_NAME))
		return manifest_read(recording, error);
	if (has_file(&recording->folder, LLDB_BUNDLE_NAME))
		return lldb_bundle_read(recording, LLDB_BUNDLE_NAME, error);
	return error_set(error, -ENOENT,
			 "%s is not a recording: it has no " MANIFEST_NAME " or " LLDB_BUNDLE_NAME,
			 path);
}

int recording_checkpoint(struct recording *recording, struct error *error)
{
	int status;

	recording->is_unfinished = true;
	status = manifest_write(recording, error);
	recording->is_unfinished = false;
	if (status == 0)
		folder_commit(&recording->folder);
	return status;
}

/* The program may have deleted some, and a recording that lacks any cannot be opened. */
static int check_files(const struct folder *folder, struct error *error)
{
	int status = 0;

	for (struct stored_file *file = folder->files; file && !status; file = file->hh.next)
		status = stored_file_check_size(file, error);
	return status;
}

static int write_descriptions(struct recording *recording, struct error *error)
{
	int status = recording->folder.failure ? 0 : check_files(&recording->folder, error);

	if (status == 0 && recording->format == FORMAT_PT && !recording_has_replay(recording))
		status = lldb_bundle_write(recording, error);
	return status ?: manifest_write(recording, error);
}

static int write_elsewhere(struct recording *recording, struct error *error)
{
	const char *places[] = { getenv("TMPDIR") ?: P_tmpdir, "/var/tmp" };
	struct folder *folder = &recording->folder;
	int failure = folder->failure;
	struct error ignored;

	*error = folder->failure_text;
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/tracectl-XXXXXX", places[i]);
		if (!mkdtemp(path))
			continue;
		if (folder_move(folder, path, &ignored) == 0 &&
		    write_descriptions(recording, &ignored) == 0) {
			log_notice("warning: %s", error->text);
			return 0;
		}
		rmdir(path);
	}
	return failure;
}

int recording_save(struct recording *recording, struct error *error)
{
	struct folder *folder = &recording->folder;
	int status = hit_file_write(recording, error) ?: write_descriptions(recording, error);

	if (folder->failure)
		status = write_elsewhere(recording, error);
	if (status == 0) {
		folder_commit(folder);
		folder->is_temporary = false;
	}
	return status;
}
