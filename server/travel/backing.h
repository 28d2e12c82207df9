/*
 * What a mapping's contents depend on, and so how a history keeps them. A small file is copied. A
 * large or a system file is held open, and the history is good for as long as it stays unchanged.
 */
#pragma once

#include <sys/stat.h>

#include "base/array.h"
#include "server/ptrace/mappings.h"

enum backing {
	BACKING_PRIVATE, /* only the program and its system calls write to it */
	BACKING_COPIED_FILE,
	BACKING_HELD_FILE,
	BACKING_VOLATILE, /* others may write to it at any time, so each load is logged */
	BACKING_KERNEL,	  /* volatile too, and read by the vDSO alone */
};

struct held_file {
	uint64_t device, inode; /* as in struct mapping */
	int fd;
	struct stat status;
	char *path;
	bool is_image;	/* a program or a library */
	bool is_copied; /* the history does not depend on it; it is held for its symbols */
};

/* Starts zeroed. */
struct held_files {
	ARRAY(struct held_file) all;
};

/* `*number` gets the file among `files`, or zero if it is not held, as when it is out of reach. */
enum backing backing_of(struct held_files *files, pid_t tid, const struct mapping *mapping,
			unsigned *number);

/* Numbers count from one. */
static inline struct held_file *held_file_at(const struct held_files *files, unsigned number)
{
	return &files->all.items[number - 1];
}

/* Takes the file, whose path it copies. Returns its number, or zero if memory ran out. */
unsigned held_files_add(struct held_files *files, struct held_file file, const char *path);

bool held_file_has_changed(const struct held_file *file);
bool held_files_have_changed(const struct held_files *files);
void held_files_free(struct held_files *files);
