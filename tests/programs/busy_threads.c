/* Gives a number of threads a history each, and the main one a long one, then awaits a line. */
#include <pthread.h>

#include "tests/programs/cases.h"

static pthread_barrier_t all_have_worked;

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void work(unsigned rounds)
{
	char words[64][24];

	for (unsigned round = 0; round < rounds; round++) {
		for (unsigned i = 0; i < 64; i++)
			snprintf(words[i], sizeof(words[i]), "%x %.2f", (round + i) * 2654435761U,
				 i / 7.0);
		qsort(words, 64, sizeof(words[0]), compare);
	}
}

static void *work_and_rest(void *nothing)
{
	work(1);
	pthread_barrier_wait(&all_have_worked);
	pause();
	return nothing;
}

static long works(void)
{
	long count = strtol(arguments[0], NULL, 10);
	pthread_t thread;

	pthread_barrier_init(&all_have_worked, NULL, (unsigned)count);
	for (long i = 1; i < count; i++)
		REQUIRE(pthread_create(&thread, NULL, work_and_rest, NULL) == 0);
	pthread_barrier_wait(&all_have_worked);
	work(60);
	dprintf(STDOUT_FILENO, "ready\n");
	return getchar();
}

RUN_CASES(CASE(works))
