/* A program that lies to its debugger. Each case stops itself with SIGUSR1 when it is ready. */
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <sys/param.h>

#include "tests/programs/cases.h"

static char odd_name[] = "\"/><library name=\"&\x1b[2J\xff\xc0\x80$#}*]]>";

static long report(void)
{
	raise(SIGUSR1);
	_exit(0);
}

static struct link_map *last_module(void)
{
	struct link_map *module = _r_debug.r_map;

	while (module->l_next)
		module = module->l_next;
	return module;
}

static long odd_names(void)
{
	prctl(PR_SET_NAME, ") 1 \n$#}*\xed\xa0\x80<");
	last_module()->l_name = odd_name;
	return report();
}

static long looping_list(void)
{
	struct link_map *last = last_module();

	last->l_next = _r_debug.r_map;
	_r_debug.r_map->l_prev = last;
	return report();
}

static long wild_pointers(void)
{
	struct link_map *last = last_module();

	last->l_name = (char *)-1;
	last->l_next = (struct link_map *)-8;
	return report();
}

/* Every module shares one long name, each byte of which takes five in XML. */
static long huge_list(void)
{
	static struct link_map modules[100000];
	static char name[4000];
	struct link_map *last = last_module();

	memset(name, '<', sizeof(name) - 1);
	for (size_t i = 0; i < sizeof(modules) / sizeof(modules[0]); i++) {
		modules[i] = (struct link_map){ .l_name = name, .l_prev = last };
		last = last->l_next = &modules[i];
	}
	return report();
}

struct shared_part {
	int file;
	size_t start, size;
};

/* The mapping of the translator's memory with these permissions, opened as the stub has it. */
static struct shared_part find_shared(const char *permissions)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	struct shared_part part = { .file = -1 };
	char line[512], path[64], *rest;

	do
		REQUIRE(fgets(line, sizeof(line), maps));
	while (!strstr(line, "memfd:tracestub") || !strstr(line, permissions));
	fclose(maps);
	part.size = -strtoul(line, &rest, 16);
	part.size += strtoul(rest + 1, NULL, 16);
	part.start = strtoul(strstr(line, permissions) + strlen(permissions), NULL, 16);
	for (int fd = 0; part.file < 0; fd++) {
		REQUIRE(fd < 100);
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", getppid(), fd);
		memset(line, 0, sizeof(line));
		if (readlink(path, line, sizeof(line) - 1) > 0 && strstr(line, "memfd:tracestub"))
			part.file = open(path, O_RDWR);
	}
	return part;
}

static OPAQUE int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/*
 * A child, which is not traced, writes what `pick` gives while the parent works. The next argument
 * is the seed.
 */
static long scribble(struct shared_part part, size_t step, void (*pick)(uint64_t *words))
{
	pid_t parent = getpid();

	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		srandom(strtoul(arguments[0], NULL, 10));
		for (int i = 0; i < 20000; i++) {
			uint64_t words[8];

			pick(words);
			(void)!pwrite(
				part.file, words, step,
				(off_t)(part.start + (size_t)random() % (part.size / step) * step));
		}
		(void)!ftruncate(part.file, 0);
		if (getppid() == parent)
			kill(parent, SIGUSR1);
		_exit(0);
	}
	for (;;) {
		int numbers[] = { 3, 1, 4, 1, 5, 9, 2, 6 };

		qsort(numbers, 8, sizeof(numbers[0]), compare);
		REQUIRE(numbers[0] == 1 && numbers[7] == 9);
	}
}

/* Small numbers, with any two top bits in each half, pass for the translator's own. */
static void pick_number(uint64_t *words)
{
	uint64_t any = (uint64_t)random() << 34 ^ (uint64_t)random() << 2;

	words[0] = random() % 2 ? any : any & 0xc00001ffc00001ff;
}

/* Never random bytes, which could make any system call. */
static void pick_code(uint64_t *words)
{
	static const uint8_t fillers[] = { 0x00, 0xcc, 0xf4, 0xff };

	memset(words, fillers[(size_t)random() % sizeof(fillers)], 8 * sizeof(*words));
}

/* A page for all threads comes first, then the thread's page of slots, then its ring. */
enum {
	PAGE = 4096
};

static long scribbles_on_ring(void)
{
	struct shared_part areas = find_shared("rw-s");

	areas.start += 2 * (size_t)PAGE;
	areas.size -= 2 * (size_t)PAGE;
	return scribble(areas, sizeof(uint64_t), pick_number);
}

static long scribbles_on_slots(void)
{
	struct shared_part areas = find_shared("rw-s");

	areas.size = PAGE + 256;
	return scribble(areas, sizeof(uint64_t), pick_number);
}

static long scribbles_on_cache(void)
{
	struct shared_part cache = find_shared("r-xs");

	cache.size = MIN(cache.size, 4 << 20);
	return scribble(cache, 64, pick_code);
}

RUN_CASES(CASE(odd_names), CASE(looping_list), CASE(wild_pointers), CASE(huge_list),
	  CASE(scribbles_on_ring), CASE(scribbles_on_slots), CASE(scribbles_on_cache))
