/* Runs generated code, from tests/harness/generator.py, while timers interrupt it. Link statically.
 */
#include <time.h>

#include "tests/programs/cases.h"
#include "tests/programs/handler.h"

enum {
	STATE_WORDS = 64,
	SIGNALS_PER_STOP = 8
};

/* Every call takes the same path, and leaves its registers and memory in `state`. */
void generated(void);
extern unsigned long state[STATE_WORDS];
extern char __executable_start[], _end[];

static timer_t passing, stopping;
static long signal_count, signal_limit, longest_delay;

/* Each signal asks for the next, so that the program gets on however slow they are. */
static void arm(void)
{
	long delay = 1000 + ++signal_count * 2654435761 % longest_delay;

	if (signal_count <= signal_limit)
		timer_settime(signal_count % SIGNALS_PER_STOP ? passing : stopping, 0,
			      &(struct itimerspec){ .it_value = { 0, delay } }, NULL);
}

HANDLER(checks_where_it_was)
{
	char *pc = (char *)registers_in(context)[REG_RIP];

	REQUIRE(pc >= __executable_start && pc < _end);
	arm();
}

static void make_timer(timer_t *timer, int number)
{
	handle(number, checks_where_it_was, 0);
	REQUIRE(timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = number }, timer) ==
		0);
}

/* Takes the number of rounds, the most signals, and the longest time between two, in nanoseconds.
 */
static long storm(void)
{
	long rounds = strtol(arguments[0], NULL, 10);
	unsigned long hash = 0;

	signal_limit = strtol(arguments[1], NULL, 10);
	longest_delay = strtol(arguments[2], NULL, 10);
	make_timer(&passing, SIGUSR1);
	make_timer(&stopping, SIGUSR2);
	arm();
	for (long round = 0; round < rounds; round++) {
		generated();
		for (int i = 0; i < STATE_WORDS; i++)
			hash = (hash ^ hash >> 29) * 1099511628211 + state[i];
	}
	mask(SIG_BLOCK, 1UL << (SIGUSR1 - 1) | 1UL << (SIGUSR2 - 1));
	return (long)hash;
}

RUN_CASES(CASE(storm))
