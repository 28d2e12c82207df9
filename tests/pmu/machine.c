/* The modelled machine's files and CPU. */
#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "arch/cpu.h"
#include "base/file.h"
#include "server/trace/perf/kernel.h"
#include "tests/pmu/model.h"

static const char *folder;

/* The program must not inherit it: its path through libc depends on the environment's size. */
__attribute__((constructor)) static void take_folder(void)
{
	folder = getenv("PMU_MODEL");
	unsetenv("PMU_MODEL");
}

int knob_text(const char *name, struct buffer *text)
{
	return file_read(text, "%s/%s", folder, name);
}

long knob(const char *name, long otherwise)
{
	struct buffer text = { 0 };
	long value =
		knob_text(name, &text) == 0 ? strtol(buffer_string(&text), NULL, 0) : otherwise;

	buffer_free(&text);
	return value;
}

void knob_set(const char *name, uint64_t value)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "we");
	assert(file);
	fprintf(file, "%" PRIu64 "\n", value);
	fclose(file);
}

int kernel_read_file(const char *path, struct buffer *text)
{
	return knob_text(path, text);
}

const struct cpu *cpu_identify(void)
{
	static struct cpu cpu;

	cpu = (struct cpu){ .family = (unsigned)knob("family", 6),
			    .model = (unsigned)knob("model", 0x4e),
			    .stepping = 3,
			    .is_intel = !knob("amd", 0),
			    .is_virtual = knob("virtual", 0),
			    .has_debug_store = !knob("no_debug_store", 0) };
	snprintf(cpu.vendor, sizeof(cpu.vendor), "%s",
		 cpu.is_intel ? "GenuineIntel" : "AuthenticAMD");
	return &cpu;
}
