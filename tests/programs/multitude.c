/* Waits with as many threads as its argument says, after printing where it has room for traps. */
#include <pthread.h>

#include "tests/programs/cases.h"

ASSEMBLY(room, ".fill 100000, 1, 0x90");

static void *waits(void *unused)
{
	pause();
	return unused;
}

static long threads(void)
{
	long count = strtol(arguments[0], NULL, 10);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 1 << 16);
	for (long i = 1; i < count; i++)
		REQUIRE(pthread_create(&thread, &attributes, waits, NULL) == 0);
	dprintf(1, "room at %lx\n", (unsigned long)room);
	return getchar();
}

static void *hands_over(void *unused)
{
	pthread_t next;

	pthread_detach(pthread_self());
	while (pthread_create(&next, NULL, hands_over, NULL) != 0)
		sched_yield();
	return unused;
}

/* Chains of threads, in which each starts the next and exits. */
static long relays(void)
{
	pthread_t thread;

	for (int i = 0; i < 4; i++)
		REQUIRE(pthread_create(&thread, NULL, hands_over, NULL) == 0);
	dprintf(1, "ready\n");
	return getchar();
}

RUN_CASES(CASE(threads), CASE(relays))
