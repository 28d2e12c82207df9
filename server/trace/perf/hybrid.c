#include "server/trace/perf/hybrid.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "server/trace/perf/settings.h"

/* The list reads like "0-7,12". Only a hybrid CPU has this PMU. */
static bool find_p_cores(struct buffer *list, cpu_set_t *cores)
{
	char *next;

	if (!setting_text(PMU_FOLDER "cpu_core/cpus", "", list))
		return false;
	CPU_ZERO(cores);
	next = (char *)buffer_string(list);
	do {
		unsigned long first = strtoul(next, &next, 10);
		unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;

		for (unsigned long core = first; core <= last && core < CPU_SETSIZE; core++)
			CPU_SET(core, cores);
	} while (*next++ == ',');
	return true;
}

static bool stays_on(pid_t tid, const cpu_set_t *cores)
{
	cpu_set_t allowed, both;

	if (sched_getaffinity(tid, sizeof(allowed), &allowed) < 0)
		return false;
	CPU_AND(&both, &allowed, cores);
	return CPU_EQUAL(&both, &allowed);
}

/* Pinning the thread for it would be a change that the program can see. */
int hybrid_check_thread(pid_t tid, struct error *error)
{
	struct buffer list = { 0 };
	cpu_set_t cores;
	int status = 0;

	if (find_p_cores(&list, &cores) && !stays_on(tid, &cores))
		status = error_set(error, -ENOTSUP,
				   "BTS would miss what runs on this CPU's E-cores; use `record "
				   "btrace pt`, or start the stub under `taskset -c %s`",
				   buffer_string(&list));
	buffer_free(&list);
	return status;
}

void hybrid_confine(pid_t pid)
{
	struct buffer list = { 0 };
	cpu_set_t cores;

	if (find_p_cores(&list, &cores))
		sched_setaffinity(pid, sizeof(cores), &cores);
	buffer_free(&list);
}
