/*
 * The frame of a program that holds several small cases; its first argument names one. Tests record
 * from begin() to done(). The case's result is then printed, to be compared with a native run's.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

/* Ends the program, naming the condition, unless it holds. */
#define REQUIRE(condition) \
	((condition) ? (void)0 : (dprintf(2, "line %d: %s\n", __LINE__, #condition), _exit(1)))

struct test_case {
	const char *name;
	long (*run)(void);
};

/* What follows the case's name on the command line. */
static char **arguments;

static OPAQUE void begin(void)
{
	__asm__ volatile("");
}

static OPAQUE void done(void)
{
	__asm__ volatile("");
}

static int run_case(const struct test_case *cases, size_t count, char **argv)
{
	long result;

	/* Under Yama, only an ancestor could attach otherwise. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (size_t i = 0; argv[1] && i < count; i++) {
		if (strcmp(cases[i].name, argv[1]) != 0)
			continue;
		arguments = argv + 2;
		begin();
		result = cases[i].run();
		done();
		printf("%s: %ld\n", argv[1], result);
		return 0;
	}
	fputs("no such case\n", stderr);
	return 2;
}

/* A case in assembly, which starts with rax at zero and leaves its result there. */
#define ASSEMBLY(name, text) \
	long name(void); \
	__asm__(".text; .type " #name ", @function; " #name ": xor %eax, %eax;" text "; ret;" \
		".size " #name ", . - " #name)

#define CASE(function) \
	{ \
		(#function), function \
	}

#define RUN_CASES(...) \
	int main(int argc, char **argv) \
	{ \
		static const struct test_case cases[] = { __VA_ARGS__ }; \
		(void)argc; \
		return run_case(cases, sizeof(cases) / sizeof(cases[0]), argv); \
	}
