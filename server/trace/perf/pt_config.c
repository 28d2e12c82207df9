#include "server/trace/perf/pt_config.h"

#include <errno.h>

#include "arch/cpu.h"
#include "server/trace/perf/settings.h"

#define PT_FOLDER PMU_FOLDER "intel_pt/"

enum {
	SHORTEST_SYNC_PERIOD = 2048, /* each step of psb_period doubles it */
	LONGEST_SYNC_STEP = 3,
	SYNC_POINTS_IN_BUFFER = 8,
};

static uint64_t capability(const char *path)
{
	return (uint64_t)setting_number(path, "", 16, 0);
}

/* A format file reads "config:12" or "config:24-27". It is there whatever the CPU can do. */
static bool set_field(struct perf_event_attr *attr, const char *path, uint64_t value)
{
	int64_t lowest_bit = setting_number(path, "config:", 10, -1);

	if (lowest_bit < 0 || lowest_bit > 63)
		return false;
	attr->config |= value << lowest_bit;
	return true;
}

/* Decoding starts at a sync point, so a wrapped buffer loses up to one period. */
static unsigned sync_step_for(uint64_t size)
{
	uint64_t offered =
		capability(PT_FOLDER "caps/psb_cyc") ? capability(PT_FOLDER "caps/psb_periods") : 0;
	unsigned step = LONGEST_SYNC_STEP;

	while (step > 0 && (!(offered >> step & 1) ||
			    (uint64_t)SHORTEST_SYNC_PERIOD << step > size / SYNC_POINTS_IN_BUFFER))
		step--;
	return step;
}

static int explain_absence(struct error *error)
{
	const struct cpu *cpu = cpu_identify();

	if (!cpu->is_intel)
		return error_set(error, -ENOTSUP, "only Intel CPUs have Intel PT%s%s",
				 cpu->vendor[0] ? ", and this is " : "", cpu->vendor);
	if (cpu->is_virtual)
		return error_set(error, -ENOTSUP, "this virtual machine has no Intel PT");
	return error_set(error, -ENOTSUP, "this CPU or kernel has no Intel PT (%s is missing)",
			 PT_FOLDER "type");
}

/* With no bit set, the kernel traces branches and nothing else. */
int pt_config_choose(struct perf_event_attr *attr, struct trace_request *request,
		     struct error *error)
{
	int64_t type = setting_number(PT_FOLDER "type", "", 10, -1);

	if (type < 0)
		return explain_absence(error);
	attr->type = (uint32_t)type;
	set_field(attr, PT_FOLDER "format/psb_period", sync_step_for(request->size));
	request->ptwrite = request->ptwrite && capability(PT_FOLDER "caps/ptwrite") &&
			   set_field(attr, PT_FOLDER "format/ptw", 1);
	request->event_tracing = request->event_tracing &&
				 capability(PT_FOLDER "caps/event_trace") &&
				 set_field(attr, PT_FOLDER "format/event", 1);
	return 0;
}
