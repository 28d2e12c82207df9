/* Walks the stacks of a snapshot by the call frame information in a recording's images. */
#pragma once

#include "client/cpu/frame_layout.h"
#include "client/recording/recording.h"
#include "client/recording/snapshot.h"

/* The region that holds `address`, or NULL if there is none. It may be gone at the next call. */
typedef const struct region *region_finder(void *context, addr_t address);

struct unwound_frame {
	struct stack_frame frame;
	struct range stack; /* from its stack pointer to the end of what is known to be its own */
};

typedef ARRAY(struct unwound_frame) unwound_frame_list;

struct unwinder;

/* NULL if memory ran out. */
struct unwinder *unwinder_open(const struct snapshot *snapshot, region_finder *find, void *context);
void unwinder_close(struct unwinder *unwinder);

/* Replaces `frames` with those that can be found, innermost first. False if memory ran out. */
bool unwind_thread(struct unwinder *unwinder, const struct snapshot_thread *thread,
		   unwound_frame_list *frames);

/*
 * Finds the innermost frame that a signal interrupted at `pc`, and fills in its general registers,
 * by their numbers in packets. Returns how many there are, or zero if there is no such frame.
 */
unsigned unwind_to_signal(struct unwinder *unwinder, const struct snapshot_thread *thread,
			  addr_t pc, addr_t registers[MOST_GENERAL_REGISTERS]);

/* The same for the frame that has `depth` others inside it. */
unsigned unwind_to_depth(struct unwinder *unwinder, const struct snapshot_thread *thread,
			 size_t depth, addr_t registers[MOST_GENERAL_REGISTERS]);
