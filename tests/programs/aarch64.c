/* What only AArch64 code does. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "tests/programs/cases.h"

/* A case in assembly, which starts with x0 at zero and x1 at `cell`, and leaves its result in x0.
 */
#define A64(name, text) \
	long name(void); \
	__asm__(".text; .balign 4; .type " #name ", %function; " #name ": mov x0, 0;" \
		"adrp x1, cell; add x1, x1, :lo12:cell;" text "; ret; .size " #name \
		", . - " #name)

long cell[2] __attribute__((aligned(16)));

A64(exclusive_add, "mov x4, 5;"
		   "exclusive_load: ldaxr x0, [x1]; exclusive_middle: add x0, x0, 3;"
		   "stlxr w3, x0, [x1]; cbnz w3, exclusive_load;"
		   "subs x4, x4, 1; b.ne exclusive_load");

/* Succeeds in the first round, and leaves early in the second. */
A64(exclusive_swap, "mov x4, 2;"
		    "1: ldaxr x0, [x1]; cbnz x0, 2f; stlxr w3, x4, [x1]; cbnz w3, 1b;"
		    "2: subs x4, x4, 1; b.ne 1b");

/* Two branches leave for one place, so nobody can tell afterwards which did. */
A64(exclusive_pair, "mov x4, 2;"
		    "1: ldaxp x0, x2, [x1]; cbnz x0, 2f; cbnz x2, 2f; stlxp w3, x0, x4, [x1];"
		    "cbnz w3, 1b; 2: subs x4, x4, 1; b.ne 1b; mov x0, x2");

/* Sets a bit for each condition that holds, under each of the sixteen settings of the flags. */
A64(conditions, "mov x4, 0;"
		"1: lsl x2, x4, 28; msr nzcv, x2;"
		".irp when, eq, ne, cs, cc, mi, pl, vs, vc, hi, ls, ge, lt, gt, le, al, nv;"
		"ror x0, x0, 63; b.\\when 2f; eor x0, x0, 1; 2: ; .endr;"
		"add x4, x4, 1; tbz x4, 4, 1b");

A64(odd_branches, "mov x9, x30; mov x2, 1 << 40;"
		  "cbz w2, 1f; add x0, x0, 1; 1: cbz x2, 1f; add x0, x0, 2;"
		  "1: tbnz x2, 40, 1f; add x0, x0, 4; 1: tbnz w2, 8, 1f; add x0, x0, 8;"
		  "1: cbz xzr, 1f; add x0, x0, 16; 1: b.eq 1f; 1: bl 1f;"
		  "1: bl 2f; add x0, x0, 32; adr x3, 1f; br x3; add x0, x0, 64;"
		  "2: add x30, x30, 4; ret; 1: isb; mov x30, x9");

/* The kernel puts a note of its own in x7 while a thread is at a system-call stop. */
A64(keeps_x7, "mov x7, 77; mov x8, 173; the_call: svc 0; mov x0, 0; cmp x7, 77; b.ne 1f;"
	      "mov x0, x7; 1:");

A64(scalable, ".arch armv8.2-a+sve; index z1.d, 0, 3; ptrue p2.d, vl2;"
	      "has_vectors: uaddv d0, p2, z1.d; fmov x0, d0");

A64(floating, "fmov d1, 1.5; has_double: fcvtzs x0, d1");

static long rewritten_code(void)
{
	enum {
		ADD_ONE = 0x91000400,
		SKIP_NEXT = 0x14000002
	};
	unsigned *code = mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long sum = 0;

	REQUIRE(code != MAP_FAILED);
	for (int round = 0; round < 2; round++) {
		code[0] = code[2] = ADD_ONE;
		code[1] = round ? SKIP_NEXT : ADD_ONE;
		code[3] = 0xd65f03c0; /* ret */
		__builtin___clear_cache((char *)code, (char *)(code + 4));
		sum = ((long (*)(long))code)(sum);
	}
	return sum;
}

static volatile long ticks;

static void tick(int number)
{
	ticks += number > 0;
}

/* Signals land at any point of `conditions`, which runs until enough have come. */
static long storm(void)
{
	long expected = conditions();

	signal(SIGALRM, tick);
	for (long seen = -1; ticks < 20;) {
		if (seen != ticks)
			setitimer(ITIMER_REAL,
				  &(struct itimerval){ .it_value.tv_usec =
							       2000 + 370 * (seen = ticks) },
				  NULL);
		REQUIRE(conditions() == expected);
	}
	signal(SIGALRM, SIG_IGN);
	return expected;
}

RUN_CASES(CASE(exclusive_add), CASE(exclusive_swap), CASE(exclusive_pair), CASE(conditions),
	  CASE(odd_branches), CASE(keeps_x7), CASE(scalable), CASE(floating), CASE(rewritten_code),
	  CASE(storm))
