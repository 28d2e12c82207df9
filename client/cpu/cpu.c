#include "client/cpu/cpu.h"

#include <string.h>

static const struct cpu *const cpus[] = { &cpu_x86_64, &cpu_i386, &cpu_aarch64 };

const struct cpu *cpu_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(cpus); i++)
		if (strcmp(name, cpus[i]->name) == 0 || strcmp(name, cpus[i]->architecture) == 0)
			return cpus[i];
	return NULL;
}
