#pragma once

#include <intel-pt.h>

#include "client/recording/recording.h"

/* False if libipt does not know the processor. */
static inline bool processor_find_errata(const struct processor *processor, struct pt_cpu *cpu,
					 struct pt_errata *errata)
{
	*cpu = (struct pt_cpu){ pcv_intel, processor->family, processor->model,
				processor->stepping };
	return pt_cpu_errata(errata, cpu) >= 0;
}
