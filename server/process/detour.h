/*
 * Getting past a breakpoint with no second stop, and with the other threads left running. The
 * thread is resumed at a copy of the covered instruction, which jumps back when it is done.
 */
#pragma once

#include "arch/arch.h"

struct breakpoint;
struct space;
struct thread;

struct detour {
	struct insn insn;
	uint8_t code[INSN_MAX_SIZE]; /* what the program had at `insn` */
	struct relocation copy;
	uint8_t padding[RELOCATION_MAX_SIZE]; /* what it had at `copy` */
};

/* Moves the thread's PC from the breakpoint to a copy. False if it must step over instead. */
bool detour_enter(struct thread *thread, struct breakpoint *breakpoint);

/* At the next stop, moves a thread that is still in the copy to its place in the program. */
void detour_leave(struct thread *thread);

/* Takes the copies made in `origin` out of `space`, which is the same or a fork of it. */
void detours_erase(struct space *space, const struct space *origin);
