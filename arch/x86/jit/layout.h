/* The memory that translated code shares with the stub, in terms that the assembler reads too. */
#pragma once

/* A thread's own area, which GS points to. The first 16 slots are the registers, by number. */
#define AREA_RAX 0
#define AREA_RCX 8
#define AREA_RDX 16
#define AREA_RSI 48
#define AREA_RDI 56
#define AREA_R10 80
#define AREA_R11 88
#define AREA_CURSOR 128
#define AREA_FLAGS 136
#define AREA_GS_BASE 144
#define AREA_SELF 152
#define AREA_DOOR 160
#define AREA_KNOCK 168
#define AREA_STATE 192
#define AREA_QUESTION 196
#define AREA_TARGET 200
#define AREA_ANSWER 208
#define AREA_RING 4096

/* What all threads write to. */
#define DOOR_KNOCKS 0
#define DOOR_STUB_SLEEPS 64
#define DOOR_RINGS 68

/* The start of the cache, which the program can read and run. */
#define CACHE_DISPATCH 0
#define CACHE_SYSCALLS 0x80000
#define CACHE_OWNER 0x90000
#define CACHE_SPINS 0x90004
#define CACHE_WATCHED 0x90008
#define CACHE_RUNTIME 0x92000
#define CACHE_FREE 0x93000

#define STATE_IDLE 0
#define STATE_ASKING 1
#define STATE_SLEEPING 2

/* A question is a set of these. */
#define ASK_DIRECT 0
#define ASK_INDIRECT 1
#define ASK_STALE 2   /* the code at the target has changed since it was translated */
#define ASK_SYSCALL 4 /* the call that ends at the target must be made in the stub's sight */

#define SYSCALL_FREE 0
#define SYSCALL_WATCHED 1
#define SYSCALL_WATCHED_IN_RANGE 2  /* if its first two arguments overlap a watched range */
#define SYSCALL_WATCHED_IF_FIXED 3  /* the same, and its fourth has MAP_FIXED */
#define SYSCALL_WATCHED_IF_MOVED 4  /* the same, or its fourth has MREMAP_FIXED */
#define SYSCALL_WATCHED_AT_SECOND 5 /* if that argument is in a watched range */
#define SYSCALL_WATCHED_AT_FOURTH 6
#define SYSCALL_ALSO_IF_EXEC 0x80 /* added to a class: or its third argument has PROT_EXEC */

/* Where the program stands at a mark. */
#define PHASE_ENTERING 0       /* at the fragment's start, which is not logged yet */
#define PHASE_BEFORE 1	       /* at the mark's instruction */
#define PHASE_BRANCHED 2       /* at that instruction's target */
#define PHASE_DIRECT 3	       /* at the address in r10, by a direct branch */
#define PHASE_INDIRECT 4       /* the same, by an indirect one */
#define PHASE_ASKING 5	       /* as the area's question and target say */
#define PHASE_BEFORE_SYSCALL 6 /* at the system call that ends at the area's target */
#define PHASE_AFTER_SYSCALL 7  /* at the area's target, which rcx should hold */

/* A mark's state: which of the program's values are in the area, and where the cursor is. */
#define SAVED_RAX 0x1
#define SAVED_RCX 0x2
#define SAVED_RDX 0x4
#define SAVED_RSI 0x40
#define SAVED_RDI 0x80
#define SAVED_R10 0x400
#define SAVED_R11 0x800
#define SAVED_FLAGS 0x1000
#define SAVED_CURSOR 0x2000
#define ROTATED_CURSOR 0x4000
