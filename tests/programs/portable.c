/* Cases in plain C, for the CPUs that the tests are cross-compiled for. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>

#include "tests/programs/cases.h"

static long counter;
static volatile long watched;
static volatile uint8_t bytes[16] __attribute__((aligned(8)));
/* GCC describes no thread-local on AArch64, so GDB needs its symbol. */
__thread volatile long local = 5;

static OPAQUE long leaf(long value)
{
	return value % 3 ? 3 * value + 1 : value / 3;
}

static OPAQUE long middle(long value)
{
	return leaf(value) + leaf(value + 1);
}

static long calls(void)
{
	long sum = 0;

	for (long i = 0; i < 8; i++)
		sum += middle(i);
	return sum;
}

static void on_signal(int number)
{
	__atomic_fetch_add(&counter, number, __ATOMIC_SEQ_CST);
}

static long atomics_and_signal(void)
{
	signal(SIGUSR1, on_signal);
	for (long i = 0; i < 4; i++) {
		long expected = i;

		__atomic_compare_exchange_n(&counter, &expected, leaf(i), 0, __ATOMIC_SEQ_CST,
					    __ATOMIC_SEQ_CST);
		__atomic_fetch_add(&counter, i, __ATOMIC_SEQ_CST);
		if (i == 2)
			raise(SIGUSR1);
	}
	return counter;
}

static OPAQUE void *contends(void *amount)
{
	local = (long)amount;
	for (long i = 0; i < 50; i++)
		__atomic_fetch_add(&counter, leaf(local), __ATOMIC_SEQ_CST);
	return NULL;
}

static long contention(void)
{
	pthread_t threads[3];

	for (long i = 0; i < 3; i++)
		REQUIRE(pthread_create(&threads[i], NULL, contends, (void *)(i + 1)) == 0);
	for (long i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return counter;
}

static long writes(void)
{
	for (long i = 1; i <= 3; i++) {
		watched = leaf(i);
		bytes[i + 1] = (uint8_t)i;
	}
	return watched;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* Ordinary code, mostly the C library's. Takes the number of rounds. */
static long workload(void)
{
	long rounds = strtol(arguments[0], NULL, 10), sum = 0;
	unsigned seed = 1;

	for (long round = 0; round < rounds; round++) {
		int numbers[8];
		char text[64];

		for (size_t i = 0; i < 8; i++)
			numbers[i] = rand_r(&seed) % 1000;
		qsort(numbers, 8, sizeof(numbers[0]), compare);
		snprintf(text, sizeof(text), "%d %x", numbers[0], (unsigned)numbers[7]);
		sum += strtol(text, NULL, 10) + (long)strlen(text);
	}
	return sum;
}

/* The worst case for a recorder that stops at branches. Takes the number of rounds. */
static long tight_loop(void)
{
	long rounds = strtol(arguments[0], NULL, 10), sum = 0;

	for (long i = 0; i < rounds; i++)
		sum += i ^ sum;
	return sum;
}

/* A trap while SIGTRAP is blocked makes the kernel unblock it and forget its handler. */
static long blocks_sigtrap(void)
{
	struct sigaction action;
	sigset_t set;
	long result;

	signal(SIGTRAP, on_signal);
	sigemptyset(&set);
	sigaddset(&set, SIGTRAP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	result = middle(1);
	sigprocmask(SIG_UNBLOCK, &set, &set);
	sigaction(SIGTRAP, NULL, &action);
	REQUIRE(sigismember(&set, SIGTRAP) && action.sa_handler == on_signal);
	return result;
}

static long crash(void)
{
	return *(volatile long *)(middle(1) - 11);
}

static long becomes(void)
{
	return execv(arguments[0], arguments);
}

RUN_CASES(CASE(calls), CASE(atomics_and_signal), CASE(contention), CASE(writes), CASE(workload),
	  CASE(tight_loop), CASE(blocks_sigtrap), CASE(crash), CASE(becomes))
