/* The files of a recording, each with its size and checksum. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/containers.h"
#include "base/error.h"

struct stored_file {
	char *name; /* within the folder */
	char *path; /* to open it by */
	uint64_t size;
	uint32_t checksum;
	bool is_trusted;       /* it has been checked, or has no checksum */
	unsigned users;	       /* the pieces or regions that name it, where those are counted */
	bool is_unfinished;    /* it is being written, so no description may list it */
	bool is_described;     /* the description on disk lists it */
	struct buffer spilled; /* its contents, if the disk would not take them */
	UT_hash_handle hh;
};

struct folder {
	char *path;
	struct stored_file *files;
	bool is_read_only; /* new files are kept in memory */

	/* The rest is for a folder that is being written. */
	bool is_temporary;     /* folder_close() deletes its files */
	bool was_there;	       /* so it stays, even then */
	uint64_t size;	       /* that its files take on disk */
	size_t changes;	       /* files added or removed since folder_commit() */
	ARRAY(char *) removed; /* paths that the description on disk still needs */

	/* Once a write has failed, as on a full disk, new files are kept in memory. */
	int failure;
	struct error failure_text;
};

struct folder_writer {
	struct folder *folder;
	struct stored_file *file;
	int fd; /* negative if the file is kept in memory */
};

/*
 * Claims `path`, which must be absent or an empty folder, and makes it private. -EEXIST if it is
 * in use. A full disk sets `failure` and is no error here.
 */
int folder_create(struct folder *folder, const char *path, struct error *error);

/* Writes or replaces, in one step, a file that is not among `files`. */
int folder_replace(struct folder *folder, const char *name, const char *text, struct error *error);

/* The description on disk now lists just `files`, so those removed since the last one can go. */
void folder_commit(struct folder *folder);

/* Copies every file to a new folder at `path`, and goes on there. For when `failure` is set. */
int folder_move(struct folder *folder, const char *path, struct error *error);

/*
 * A writer that nothing waits for any more, as tracectl has been killed, locks the folder until it
 * exits. Readers wait for that, and so get the whole recording.
 */
void folder_lock(const struct folder *folder);
void folder_await_writer(const struct folder *folder);

/* Deletes the files of a temporary one, and frees it. */
void folder_close(struct folder *folder);

struct stored_file *folder_find(const struct folder *folder, const char *name);

/* Whether the folder called `name` holds a file that is not listed, or that has no users. */
bool folder_has_unused(const struct folder *folder, const char *name);

/* Lists a file that is already there. A name may be absolute. NULL if memory ran out. */
struct stored_file *folder_list(struct folder *folder, const char *name);

/* Deletes and frees `file`, which may be NULL. */
void folder_remove(struct folder *folder, struct stored_file *file);

/* Starts a file. Its name may have one folder in it. */
int folder_begin(struct folder *folder, struct folder_writer *writer, struct error *error,
		 const char *name_format, ...) PRINTF_LIKE(4);

/* `context` is the writer, so that this can be the sink of a transfer. */
int folder_write(void *context, const char *data, size_t size, struct error *error);

/* Must follow folder_begin(). If `status` or the closing is a failure, the file is removed. */
int folder_end(struct folder *folder, struct folder_writer *writer, int status,
	       struct error *error);

/* Each fails, in words that name the file, unless it is as the recording lists it. */
int stored_file_check_size(const struct stored_file *file, struct error *error);
int stored_file_check(struct stored_file *file, struct error *error);

/* Reads a file that is kept in memory from `path` instead, if that has the same contents. */
void stored_file_borrow(struct stored_file *file, const char *path);

/* Checks the file and maps it. An empty one gives NULL. */
int stored_file_map(struct stored_file *file, const uint8_t **bytes, struct error *error);
void stored_file_unmap(const struct stored_file *file, const uint8_t *bytes);
