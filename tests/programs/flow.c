/* Ordinary control flow, each case short enough to single-step. */
#include <sched.h>
#include <setjmp.h>
#include <time.h>

#include "tests/programs/cases.h"

static volatile long total;

static long formatting(void)
{
	return printf("%d %s %5.2f %#x\n", -42, "text", 3.25, 255);
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static long sorting(void)
{
	int numbers[20];

	for (int i = 0; i < 20; i++)
		numbers[i] = i * 37 % 23;
	qsort(numbers, 20, sizeof(numbers[0]), compare);
	return numbers[3] * 100 + numbers[17];
}

/* These take one path whatever the time is. */
static long vdso(void)
{
	struct timespec resolution;

	return (time(NULL) > 0) + clock_getres(CLOCK_MONOTONIC, &resolution);
}

/* This starts again if the kernel's tick comes in the middle. */
static long vdso_clock(void)
{
	struct timespec now;

	return clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static long library_calls(void)
{
	return strtol("12", NULL, 10) + strtol("30", NULL, 10) + (getppid() > 0);
}

static OPAQUE void leap(jmp_buf target, int depth)
{
	if (depth == 0)
		longjmp(target, 7);
	if (depth > 0)
		leap(target, depth - 1);
	total++;
}

static long long_jump(void)
{
	jmp_buf target;

	if (setjmp(target) == 0)
		leap(target, 5);
	return total;
}

static OPAQUE long descend(long depth)
{
	return depth == 0 ? 0 : descend(depth - 1) * 3 % 1001 + depth;
}

/* Far deeper than the 64 calls that a PT decoder remembers. */
static long recursion(void)
{
	return descend(150);
}

static OPAQUE long leaf(long n)
{
	return n & 1 ? 3 * n + 1 : n / 2;
}

static OPAQUE long middle(long n)
{
	long first = leaf(n);

	return first + leaf(first);
}

static long calls(void)
{
	for (long i = 0; i < 8; i++)
		total += middle(i);
	return total;
}

static OPAQUE void near_the_end(void)
{
	total++;
}

/* Takes the number of rounds. Their paths differ, so a tail that is out of place shows. */
static long many_branches(void)
{
	static long (*volatile const steps[])(long) = { leaf, middle, labs };
	long rounds = strtol(arguments[0], NULL, 10);
	unsigned long random = 1;

	for (long i = 0; i < rounds; i++) {
		if (i == rounds - 200)
			near_the_end();
		random = random * 6364136223846793005 + 1;
		total += steps[(random >> 40) % 3]((long)(random >> 50));
	}
	return total;
}

/* Each round is one indirect jump, so its cost in a trace is the same however it is translated. */
static long indirect_jumps(void)
{
	static const void *volatile const targets[] = { &&end, &&again };
	long rounds = strtol(arguments[0], NULL, 10);

again:
	goto *targets[total++ < rounds];
end:
	return total;
}

RUN_CASES(CASE(formatting), CASE(sorting), CASE(vdso), CASE(vdso_clock), CASE(library_calls),
	  CASE(long_jump), CASE(recursion), CASE(calls), CASE(many_branches), CASE(indirect_jumps))
