#include <cpuid.h>
#include <string.h>

#include "arch/cpu.h"

enum {
	CPUID_VENDOR = 0,
	CPUID_FEATURES = 1,
	EDX_DEBUG_STORE = 21,
	ECX_HYPERVISOR = 31,
};

static void read_vendor(struct cpu *cpu)
{
	unsigned highest, words[3];

	__cpuid(CPUID_VENDOR, highest, words[0], words[2], words[1]);
	memcpy(cpu->vendor, words, sizeof(words));
	cpu->is_intel = strcmp(cpu->vendor, "GenuineIntel") == 0;
}

static void read_features(struct cpu *cpu)
{
	unsigned signature, ebx, ecx, edx;

	__cpuid(CPUID_FEATURES, signature, ebx, ecx, edx);
	cpu->stepping = signature & 0xf;
	cpu->model = signature >> 4 & 0xf;
	cpu->family = signature >> 8 & 0xf;
	if (cpu->family == 0xf)
		cpu->family += signature >> 20 & 0xff;
	if (cpu->family >= 6)
		cpu->model |= signature >> 12 & 0xf0;
	cpu->has_debug_store = edx >> EDX_DEBUG_STORE & 1;
	cpu->is_virtual = ecx >> ECX_HYPERVISOR & 1;
}

/* In a virtual machine each CPUID is a trip to the host, so the answer is kept. */
const struct cpu *cpu_identify(void)
{
	static struct cpu cpu;

	if (!cpu.vendor[0]) {
		read_vendor(&cpu);
		read_features(&cpu);
	}
	return &cpu;
}
