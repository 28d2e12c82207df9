/* Which CPUs trace wrongly, and which ones a decoder knows. */
#include <errno.h>
#include <string.h>

#include "arch/cpu.h"

/* Nehalem, Westmere, Sandy Bridge and Ivy Bridge. */
static const uint8_t models_with_aaj122[] = { 0x1a, 0x1e, 0x1f, 0x2e, 0x25,
					      0x2c, 0x2f, 0x2a, 0x2d, 0x3a };

/* Broadwell, Skylake, Kaby Lake and Goldmont: all that libipt knew when it began to refuse. */
static const uint8_t models_in_every_libipt[] = { 0x3d, 0x47, 0x4f, 0x56, 0x4e,
						  0x5e, 0x8e, 0x9e, 0x5c, 0x5f };

static bool is_among(const struct cpu *cpu, const uint8_t *models, size_t count)
{
	return cpu->family == 6 && memchr(models, (int)cpu->model, count);
}

int cpu_check_bts(const struct cpu *cpu, struct error *error)
{
	/* Elsewhere the same event opens as a sampled counter, with records of the same shape. */
	if (!cpu->is_intel)
		return error_set(error, -ENOTSUP, "only Intel CPUs have BTS, and this is %s",
				 cpu->vendor);
	if (is_among(cpu, models_with_aaj122, COUNT_OF(models_with_aaj122)))
		return error_set(error, -ENOTSUP,
				 "this CPU (family 6, model %#x) has erratum AAJ122, which puts "
				 "wrong addresses in BTS records",
				 cpu->model);
	if (!cpu->has_debug_store)
		return error_set(error, -ENOTSUP, "this %s has no BTS",
				 cpu->is_virtual ? "virtual machine" : "CPU");
	return 0;
}

/*
 * GDB will not decode for a GenuineIntel model that its libipt lacks, and the stub cannot tell how
 * old that is. For any other vendor GDB goes on without the workarounds.
 */
const char *cpu_vendor_for_decoder(const struct cpu *cpu)
{
	if (!cpu->is_intel ||
	    is_among(cpu, models_in_every_libipt, COUNT_OF(models_in_every_libipt)))
		return cpu->vendor;
	return "Intel";
}
