/*
 * Threads that work, sleep, take signals and come and go, checking each result, until standard
 * input ends. Each line of input is answered once every thread has done some more.
 * Signals come with each line and, given any argument, all the time.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "tests/programs/cases.h"

enum {
	WORKERS = 3
};

static atomic_long rounds[WORKERS];
static atomic_bool is_over;
static _Thread_local volatile sig_atomic_t signals_taken;
static volatile long watched;
static long right_answer;

static OPAQUE void tick(void)
{
	watched++;
}

static OPAQUE long fibonacci(long n) /* NOLINT(misc-no-recursion) */
{
	static long (*volatile const indirect)(long) = fibonacci;

	return n < 2 ? n : fibonacci(n - 1) + indirect(n - 2);
}

static void *compute(void *unused)
{
	tick();
	REQUIRE(fibonacci(5) == right_answer);
	return unused;
}

static void take_signal(int number)
{
	signals_taken += number == SIGURG;
}

static void signal_self(void)
{
	int taken_before = signals_taken;

	REQUIRE(raise(SIGURG) == 0 && signals_taken == taken_before + 1);
}

static void *work(void *counter)
{
	while (!is_over) {
		pthread_t helper;

		compute(NULL);
		if (counter == &rounds[0]) {
			REQUIRE(pthread_create(&helper, NULL, compute, NULL) == 0);
			REQUIRE(pthread_join(helper, NULL) == 0);
		} else if (counter == &rounds[1] && arguments[0]) {
			signal_self();
		}
		++*(atomic_long *)counter;
		REQUIRE(usleep(500) == 0);
	}
	return NULL;
}

static void await_progress(void)
{
	long before[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		before[i] = rounds[i];
	for (int i = 0; i < WORKERS; i++)
		while (rounds[i] == before[i])
			usleep(500);
}

static long works(void)
{
	pthread_t workers[WORKERS];
	long lines = 0;

	right_answer = fibonacci(5);
	signal(SIGURG, take_signal);
	for (int i = 0; i < WORKERS; i++)
		REQUIRE(pthread_create(&workers[i], NULL, work, &rounds[i]) == 0);
	await_progress();
	dprintf(1, "ready %lx %lx\n", (long)tick, (long)&watched);
	for (int c; (c = getchar()) != EOF;) {
		signal_self();
		await_progress();
		dprintf(1, "alive %ld\n", lines += c == '\n');
	}
	is_over = 1;
	for (int i = 0; i < WORKERS; i++)
		REQUIRE(pthread_join(workers[i], NULL) == 0);
	return ferror(stdin) ? -1 : right_answer;
}

RUN_CASES(CASE(works))
