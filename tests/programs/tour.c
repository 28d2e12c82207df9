/* Something for each command of a debugging session to do. Its arguments are SCALE and LIBRARY...
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STOP(name) \
	static void name(void) \
	{ \
	}

STOP(stepping)
STOP(hit)
STOP(deepest)
STOP(filled)
STOP(loading)
STOP(tracing)
STOP(starting_threads)
STOP(crowded)

static long scale, total;
static unsigned *memory;
static pthread_barrier_t all_have_started;

static void add_up(long turns)
{
	for (long i = 0; i < turns; i++)
		total += i % 3 ? i : 1;
}

static void loop_on_one_line(void)
{
	/* clang-format off */
	for (long i = 0; i < 50 * scale; i++) total += i;
	/* clang-format on */
}

static void descend(long depth)
{
	if (depth > 0)
		descend(depth - 1);
	else
		deepest();
}

static void fill(size_t size)
{
	memory = malloc(size);
	for (size_t i = 0; memory && i < size / sizeof(*memory); i++)
		memory[i] = (unsigned)i * 2654435761U;
	filled();
}

static void *waits(void *unused)
{
	pthread_barrier_wait(&all_have_started);
	pause();
	return unused;
}

static void start_threads(long count)
{
	pthread_t thread;

	pthread_barrier_init(&all_have_started, NULL, (unsigned)count);
	for (long i = 1; i < count; i++)
		if (pthread_create(&thread, NULL, waits, NULL) != 0)
			abort();
	pthread_barrier_wait(&all_have_started);
}

int main(int argc, char **argv)
{
	scale = strtol(argv[1], NULL, 10);
	stepping();
	add_up(100 * scale);
	loop_on_one_line();
	for (long i = 0; i < 50 * scale; i++)
		hit();
	descend(200 * scale);
	fill((size_t)scale << 20);
	loading();
	for (int i = 2; i < argc; i++)
		if (!dlopen(argv[i], RTLD_NOW))
			abort();
	tracing();
	add_up(1000 * scale);
	starting_threads();
	start_threads(30 * scale);
	crowded();
	add_up(100);
	return 0;
}
