/* A recording, as doc/recording-format.md describes it. A zeroed one is empty. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "client/cpu/cpu.h"
#include "client/debuginfo/module.h"
#include "client/recording/folder.h"
#include "client/recording/hit.h"
#include "protocol/tree.h"

enum {
	RECORDING_VERSION = 2,
	MEMORY_IMAGE_OFFSET = 4096, /* of the code, in a file that holds a copy of memory */
};

enum recording_format {
	FORMAT_PT,
	FORMAT_BTS,
};

/* In a BTS file, little-endian. Both addresses are of instructions. A gap has end < begin. */
struct bts_record {
	uint64_t begin, end;
};

/* As `begin`: a signal took the thread away from `end`, which did not run. */
#define BTS_RECORD_DIVERSION UINT64_MAX

/* In a file of times, little-endian: a piece's instruction with this index began at this time. */
struct time_record {
	uint64_t index, nanoseconds;
};

/* An ELF file that the program mapped. */
struct image {
	char *path; /* on the target */
	struct stored_file *binary, *debug, *supplement;
	struct module module; /* see image_module() */
	size_t index;
};

/* One mapping of code. It has an image, a copy of the memory, or both; the copy then counts. */
struct region {
	struct range range;
	struct image *image;
	uint64_t offset; /* in the image */
	struct stored_file *memory;
};

/* All the code in the process at one time. */
struct code_map {
	char *program;
	const struct cpu *cpu;
	ARRAY(struct region) regions; /* in order of address */
	size_t index;
	unsigned users; /* while recording */
};

/* A part of one thread's trace, during which no code went away. */
struct piece {
	struct stored_file *trace;
	struct code_map *map;
	addr_t start;	/* where the thread was when the piece began, or zero if unknown */
	unsigned execs; /* how many the process had made by then */
	uint64_t first_hit, end_hit; /* the sequence numbers of the hits made during it */
	struct stored_file *times;   /* or NULL */
	uint64_t instructions;	     /* in the trace, or zero if unknown */
};

typedef ARRAY(struct piece) piece_list;

struct fault {
	enum fault_kind kind;
	int signal; /* of FAULT_SIGNAL */
	addr_t pc; /* the faulting instruction, or the reporting function's first; it has not run */
	bool has_address;
	addr_t address; /* that the thread could not use */
};

enum {
	SYSCALL_ARGUMENTS = 6
};

struct blocked_call {
	bool is_blocked;
	int number;
	char name[32]; /* empty if the stub has none for it */
	uint64_t arguments[SYSCALL_ARGUMENTS];
};

/* Why a thread's newest history is missing. */
enum trace_loss {
	LOSS_NONE,
	LOSS_KILLED,	   /* the thread died before its trace could be read */
	LOSS_NOT_RECORDED, /* the stub had no trace of it to give */
	LOSS_UNFINISHED,   /* the recording ended first, as when tracectl is killed */
};

struct recorded_thread {
	struct recorded_process *process;
	pid_t tid;
	char *name;
	piece_list pieces; /* oldest first; they end at the fault, if the process has one */
	hit_list hits;	   /* oldest first */
	enum trace_loss loss;
	bool has_unplayed_past; /* a replay could give older pieces */

	/* Only a process that failed has faults. Each of its threads may have one. */
	struct fault fault;
	piece_list later_pieces; /* what ran after the fault, such as a crash handler */

	struct blocked_call blocked; /* at a time-out or Ctrl-C */
};

enum ending_kind {
	ENDING_UNKNOWN,
	ENDING_EXIT,	  /* `value` is the status */
	ENDING_SIGNAL,	  /* `value` is the signal */
	ENDING_INTERRUPT, /* it was alive at a time-out or Ctrl-C */
	ENDING_PLACE,	  /* --until */
	ENDING_RUNNING,	  /* it outlived the root, or was let go, and ran on unrecorded */
};

struct ending {
	enum ending_kind kind;
	int value;
	pid_t tid; /* the thread that ended it, or zero */
	addr_t pc; /* where that thread was */
	bool has_fault;
	addr_t fault; /* the address that it could not use */
};

enum failure {
	FAILURE_NONE,
	FAILURE_FAULT,	/* see `faulting_thread` */
	FAILURE_KILLED, /* by SIGKILL */
	FAILURE_HUNG,	/* it was alive at a time-out or Ctrl-C */
	FAILURE_STATUS, /* the root alone: any other signal, or a status other than 0 */
};

typedef ARRAY(char *) command_line;

/* A history for time travel. Only a stub can read its file. */
struct saved_history {
	struct stored_file *file; /* NULL if the process has none */
	ARRAY(struct image *) images;
	uint64_t first, opening, last; /* moments; it opens at the fault, or else at its end */
	char *notice;		       /* the last thing that the recorder had to say, or NULL */
};

struct recorded_process {
	pid_t pid, parent;    /* the parent is zero if unknown */
	command_line command; /* empty if unknown, as in version 1 */
	struct ending ending;
	enum failure failure;
	struct recorded_thread *faulting_thread; /* whose fault is the main one, or NULL */
	uint64_t dropped_threads;		 /* ended ones, to keep within the limits */

	/* Registers and stacks at the fault, or else at the end, and the code then. May be NULL. */
	struct stored_file *snapshot;
	struct code_map *snapshot_map;
	struct saved_history replay; /* with one, its threads have pieces only once it is played */
	size_t index;
};

/* A process that was let go because tracing would have changed what it does. */
struct untraced_process {
	pid_t pid;
	char *program;
	enum untraced_reason reason;
};

/* The Intel processor that wrote a PT trace. Zero for a trace made in software. */
struct processor {
	int family, model, stepping;
};

struct recording {
	struct folder folder;
	enum recording_format format;
	struct processor processor;
	ARRAY(struct image *) images;
	ARRAY(struct code_map *) maps;
	ARRAY(struct recorded_process *) processes; /* the root first */
	ARRAY(struct recorded_thread *) threads;    /* of all of them, in order of appearance */
	ARRAY(struct untraced_process) untraced;
	uint64_t other_processes;   /* recorded and not kept, as they did not fail */
	uint64_t dropped_processes; /* kept, then dropped to stay within the limits */
	uint64_t lost_hits;	    /* at most */
	bool has_failed_probes;
	bool is_unfinished; /* tracectl is still recording, or was killed */
};

void recording_close(struct recording *recording);

/* Each adds one that is otherwise zeroed, or returns NULL if memory ran out. */
struct image *recording_add_image(struct recording *recording, const char *path);
struct code_map *recording_add_map(struct recording *recording, const char *program,
				   const struct cpu *cpu);
struct recorded_process *recording_add_process(struct recording *recording, pid_t pid);
struct recorded_thread *recording_add_thread(struct recording *recording,
					     struct recorded_process *process, pid_t tid,
					     const char *name);

/* Each copies the text. False if memory ran out. */
bool recording_add_untraced(struct recording *recording, pid_t pid, const char *program,
			    enum untraced_reason reason);
bool command_line_add(command_line *command, const char *word);
void command_line_free(command_line *command);

/* Each is for one that has been taken out of the recording's list. */
void recorded_thread_free(struct recorded_thread *thread);
void recorded_process_free(struct recorded_process *process);
void image_free(struct image *image);

/* How a process with no fault has failed, if it has. */
enum failure ending_failure(const struct ending *ending, bool is_root);
bool recording_has_failure(const struct recording *recording);
bool recording_has_replay(const struct recording *recording);

/* The one that best explains a failure, or else the root. */
struct recorded_process *recording_choose_process(const struct recording *recording);

void recording_remove_map(struct recording *recording, struct code_map *map);

/* Whether `path` leads to one of the files of a recording that was opened. */
bool recording_has_file(const struct recording *recording, const char *path);

const char *recording_format_name(enum recording_format format);
bool recording_format_find(const char *name, enum recording_format *format);

/* Checks the image's files and opens them, the first time. NULL with `error` filled on failure. */
struct module *image_module(struct image *image, struct error *error);

/* The region that holds `address`, or NULL. */
const struct region *code_map_find(const struct code_map *map, addr_t address);

bool region_equals(const struct region *a, const struct region *b);

/* For a person: why the history ends early. */
const char *trace_loss_text(enum trace_loss loss);

static inline struct recorded_process *recording_root(const struct recording *recording)
{
	return recording->processes.items[0];
}

static inline struct stored_file *region_file(const struct region *region)
{
	return region->memory ?: region->image->binary;
}

static inline uint64_t region_file_offset(const struct region *region)
{
	return region->memory ? MEMORY_IMAGE_OFFSET : region->offset;
}
