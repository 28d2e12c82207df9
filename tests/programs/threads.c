#include <pthread.h>
#include <semaphore.h>

#include "tests/programs/cases.h"

enum {
	CROWD = 200
};

static sem_t arrived, released;
static long total;

static OPAQUE long work(long rounds)
{
	long sum = 0;

	for (long i = 0; i < rounds; i++)
		sum = sum * 3 % 1009 + i;
	return sum;
}

static void *adds(void *rounds)
{
	__atomic_add_fetch(&total, work((long)rounds), __ATOMIC_RELAXED);
	return NULL;
}

static void *adds_and_waits(void *rounds)
{
	adds(rounds);
	sem_post(&arrived);
	sem_wait(&released);
	return NULL;
}

static pthread_t start(void *(*function)(void *), long argument)
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, function, (void *)argument) == 0);
	return thread;
}

static OPAQUE void all_arrived(void)
{
	__asm__ volatile("");
}

/* Takes the number of threads. The Nth to start does N rounds of work. */
static long crowd(void)
{
	long count = strtol(arguments[0], NULL, 10);
	pthread_t threads[CROWD];

	REQUIRE(count <= CROWD);
	sem_init(&arrived, 0, 0);
	sem_init(&released, 0, 0);
	for (long i = 0; i < count; i++)
		threads[i] = start(adds_and_waits, i + 1);
	for (long i = 0; i < count; i++)
		sem_wait(&arrived);
	all_arrived();
	for (long i = 0; i < count; i++)
		sem_post(&released);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return total;
}

static long short_lives(void)
{
	for (long i = 0; i < 10; i++)
		pthread_join(start(adds, i), NULL);
	return total;
}

static void clean_up(void *amount)
{
	total += (long)amount;
}

static void *waits_for_ever(void *amount)
{
	pthread_cleanup_push(clean_up, amount);
	sem_post(&arrived);
	for (;;)
		pause();
	pthread_cleanup_pop(0);
}

static long cancellation(void)
{
	pthread_t thread;
	void *result;

	sem_init(&arrived, 0, 0);
	thread = start(waits_for_ever, 5);
	sem_wait(&arrived);
	pthread_cancel(thread);
	pthread_join(thread, &result);
	return total + (result == PTHREAD_CANCELED);
}

static void *has_an_odd_name(void *unused)
{
	prctl(PR_SET_NAME, "<a b=\"&\x01\xff'>");
	all_arrived();
	return unused;
}

static long odd_name(void)
{
	return pthread_join(start(has_an_odd_name, 0), NULL);
}

RUN_CASES(CASE(crowd), CASE(short_lives), CASE(cancellation), CASE(odd_name))
