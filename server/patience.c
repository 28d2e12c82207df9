#include "server/patience.h"

#include <sched.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
	SPIN_NANOSECONDS = 250000,
	FORGIVEN_FAILURES = 2,
	MOST_DOUBLINGS = 6,
};

void patience_init(struct patience *patience)
{
	cpu_set_t cpus;

	*patience =
		(struct patience){ .has_spare_cpu = sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ||
						    CPU_COUNT(&cpus) > 1 };
}

void patience_begin(struct patience *patience)
{
	patience->deadline = 0;
	if (patience->waits_to_skip > 0)
		patience->waits_to_skip--;
	else if (patience->has_spare_cpu)
		patience->deadline = clock_now() + SPIN_NANOSECONDS;
}

void patience_reward(struct patience *patience)
{
	if (!patience->deadline)
		return;
	patience->failures = 0;
	patience->deadline = clock_now() + SPIN_NANOSECONDS;
}

bool patience_lasts(struct patience *patience)
{
	if (!patience->deadline)
		return false;
	if (clock_now() < patience->deadline)
		return true;
	if (++patience->failures > FORGIVEN_FAILURES)
		patience->waits_to_skip =
			1U << MIN(patience->failures - FORGIVEN_FAILURES, (unsigned)MOST_DOUBLINGS);
	return false;
}
