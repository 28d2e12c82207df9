/* The ELF files that a program's code came from, which may outlive their mappings and the program.
 */
#pragma once

#include <sys/stat.h>

#include "base/array.h"
#include "base/containers.h"
#include "server/process/space.h"
#include "server/ptrace/mappings.h"

/* One version of one file. All processes share it. */
struct code_file {
	uint64_t id; /* the same for as long as the file is unchanged */
	char *path;
	int fd;			/* held so that it survives deletion, or -1 */
	struct buffer contents; /* of the vDSO, which has no path to open */
	unsigned references, holders;
	UT_hash_handle hh;
};

/* A file, loaded at one address. */
struct origin {
	struct code_file *file;
	addr_t bias;	    /* an address less this is an offset in the file */
	struct range range; /* around all its mappings in which code ran */
	uint64_t device, inode;
	bool is_mapped; /* as of origins_check_mapped() */
	bool is_holder; /* of its file's descriptor */
};

struct known_mapping {
	const struct space *space;
	struct range range;
	struct origin *origin; /* NULL if it is no ELF file's */
};

/* Those of the address spaces that share a table of blocks. Starts zeroed. */
struct origins {
	ARRAY(struct origin *) all;
	ARRAY(struct known_mapping) mappings; /* in which code has run */
	bool holds_files;

	/* Optional. For memory that stands in for files: gives a mapping their name and offset. */
	void (*name_file)(void *context, struct mapping *mapping);
	void *context;
};

/* The origin of a mapping of thread `tid`, or NULL if it is no ELF file's. */
struct origin *origin_of_mapping(struct origins *origins, struct space *space, pid_t tid,
				 const struct mapping *mapping);

/* The same for the mapping at `address`, which is read only if it is not known. */
struct origin *origin_at(struct origins *origins, struct space *space, pid_t tid, addr_t address);

/* The mappings in `range` may have changed. */
void origins_forget(struct origins *origins, const struct space *space, struct range range);

/* Closes the files, so that their file systems can be unmounted, until they are next mapped. */
void origins_let_go(struct origins *origins);

void origins_check_mapped(struct origins *origins, pid_t tid);

/* Frees those that `is_needed` turns down. They must have been let go. */
void origins_prune(struct origins *origins,
		   bool (*is_needed)(void *context, const struct origin *origin), void *context);
void origins_free(struct origins *origins);

uint64_t code_file_id(const struct stat *status);

/* NULL unless code has run from that version of the file. */
struct code_file *code_file_find(const struct stat *status);

bool origins_have(const struct origins *origins, const struct code_file *file);

/* The id that the thread's program would have; zero if it cannot be told. */
uint64_t code_file_id_of_program(pid_t tid);

/* Zero-fills what lies past the end. False if the file has changed or gone. */
bool code_file_read(const struct code_file *file, uint64_t offset, void *data, size_t size);
