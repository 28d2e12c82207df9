/* The memory of time travel's routines, in terms that the assembler reads too. */
#pragma once

#include "arch/x86/jit/layout.h"

/* struct travel_area, from the start of the jit area that GS points to. */
#define TRAVEL_FLAGS (AREA_RING + 32760)
#define TRAVEL_REGISTERS (TRAVEL_FLAGS + 8)
#define TRAVEL_STACK_TOP (TRAVEL_REGISTERS + 128)
#define TRAVEL_RESUME (TRAVEL_STACK_TOP + 8)
#define TRAVEL_ADDRESS (TRAVEL_STACK_TOP + 16)
#define TRAVEL_THREAD_POINTER (TRAVEL_STACK_TOP + 24)
#define TRAVEL_RESULT (TRAVEL_STACK_TOP + 32)
#define TRAVEL_RESULT_FLAGS (TRAVEL_STACK_TOP + 40)
#define TRAVEL_SECOND_ARGUMENT (TRAVEL_STACK_TOP + 48)
#define TRAVEL_CLOCK_BASE (TRAVEL_STACK_TOP + 56)
#define TRAVEL_CURSOR (TRAVEL_STACK_TOP + 64)
#define TRAVEL_RSEQ (TRAVEL_STACK_TOP + 72)
#define TRAVEL_TURN (TRAVEL_STACK_TOP + 88)
#define TRAVEL_IS_THREADED (TRAVEL_STACK_TOP + 92)
#define TRAVEL_IS_CONTENDED (TRAVEL_STACK_TOP + 93)
#define TRAVEL_STEPS_CALLS (TRAVEL_STACK_TOP + 94)
#define TRAVEL_BLOCK_COUNT (TRAVEL_STACK_TOP + 96)
#define TRAVEL_VALUE (TRAVEL_STACK_TOP + 128)
#define TRAVEL_EXTENDED (AREA_RING + 0x9000)
#define TRAVEL_FILTER (AREA_RING + 0xa000)
#define TRAVEL_SCRATCH (AREA_RING + 0x1a000)
#define TRAVEL_SCRATCH_SIZE 0x80000
#define TRAVEL_BLOCKS TRAVEL_SCRATCH
#define TRAVEL_LOG (TRAVEL_SCRATCH + TRAVEL_SCRATCH_SIZE)
#define TRAVEL_LOG_BYTES 0x100000
/* The bottom of the routines' stack, which they never reach. */
#define TRAVEL_LAST_BLOCK AREA_RING

/* The tail of a cache, which begins with the routines. */
#define TAIL_CACHE 0x1fe0 /* the cache's address */
#define TAIL_ASK 0x1fe8	  /* that of its routine for asking the stub */
#define TAIL_HAS_XSAVE 0x1ff0
#define TAIL_VOLATILE 0x2000 /* ranges, up to one that ends at zero */
#define TAIL_CALLS 0x3000
#define TAIL_CALL_COUNT 512

/* struct gate_call. Arguments are named by their offsets in TRAVEL_REGISTERS. */
#define CALL_SIZE_BITS 5
#define CALL_ALLOWED 0
#define CALL_FLAGS 8
#define CALL_SELECTOR 9
#define CALL_OUTPUTS 16
#define OUTPUT_KIND 0
#define OUTPUT_POINTER 1
#define OUTPUT_COUNT 2
#define OUTPUT_UNIT 4
#define OUTPUT_SIZE 8

#define CALL_REMAPS 1 /* the same bit as INPUT_REMAPS */
#define CALL_IS_BRIEF 2
#define CALL_REDIRECTS 4	/* its second argument is a buffer that it only writes */
#define CALL_NAMES_RANGE 8	/* in its first two arguments; it must not be a watched one */
#define CALL_NAMES_ADDRESS 0x10 /* the same for the one address in its selector */

#define GATE_OUTPUT_FIXED 1
#define GATE_OUTPUT_PER_ARGUMENT 2
#define GATE_OUTPUT_PER_RESULT 3
#define GATE_OUTPUT_OTHER 4

/* What follows a jump to the routine for inputs, in translated code. */
#define SITE_PC 0
#define SITE_UNCOUNTED 8
#define SITE_VALUE_SIZE 9
#define SITE_KIND 10
#define SITE_FLAGS 11
#define SITE_SIZE 12

#define INPUT_LOAD 0
#define INPUT_OTHER_ACCESS 1 /* the stub must run it, if its address is volatile */
#define INPUT_IN_PLACE 2     /* the stub must run it */
#define INPUT_RDTSC 3
#define INPUT_RDTSCP 4
#define INPUT_CPUID 5
#define INPUT_RDRAND 6
#define INPUT_RDSEED 7
#define INPUT_RDPID 8

#define SITE_HAS_PROGRAMS_R11 1
#define SITE_HAS_FS 2
#define SITE_IS_READ_ONLY 4 /* a replay does not store the value at its address */
