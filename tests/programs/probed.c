/*
 * Prints, as a JSON list a line, what probes at its marked lines and functions should record.
 * The first argument picks a scene.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

struct inner {
	short half;
	unsigned char byte;
};

struct node {
	int count;
	struct inner inner;
	struct node *next;
	char name[8];
	const char *label;
	unsigned low : 3;
	int middle : 5;
	uint64_t wide : 41;
	long grid[2][3];
	union {
		float ratio;
		uint32_t ratio_bits;
	};
};

int total = -7;
uint64_t huge = UINT64_MAX;
__thread int own = 11;
static jmp_buf escape;

APART static void keep(const void *pointer)
{
	__asm__ volatile("" : : "r"(pointer) : "memory");
}

static inline __attribute__((always_inline)) int square(int side)
{
	printf("[\"square\", %d]\n", side); /* @square */
	return side * side;
}

APART int walk(struct node *node, int rounds, const char *text, double scale)
{
	int sum = 0;

	printf("[\"walk\", %d, \"%s\", %g]\n", rounds, text, scale);
	for (int i = 0; i < rounds; i++) {
		printf("[\"turn\", %d, %d]\n", i, sum); /* @turn */
		sum += square(i + node->count);		/* @call */
		total += sum;
		own++;
	}
	keep(node); /* @members */
	printf("[\"members\", %d, %d, %u, %d, \"%s\", \"%s\", %u, %d, %lu, %ld, %g, %d, %lu, %d]\n",
	       node->count, node->inner.half, node->inner.byte, node->next->count, node->name,
	       node->label, node->low, node->middle, (unsigned long)node->wide, node->grid[1][2],
	       node->ratio, total, (unsigned long)huge, own);
	return sum + square(rounds);
}

static void values(int size)
{
	struct node last = { .count = 99 };
	struct node first = { size,	{ -300, 200 }, &last,
			      "first",	"a label",     5,
			      -9,	1ULL << 40,    { { 0 }, { 4, 5, -6 } },
			      { 0.25F } };

	printf("[\"walked\", %d]\n", walk(&first, size + 2, "some text", 1.5));
}

APART int tripled(int number)
{
	keep(&total);
	return 3 * number;
}

APART int by_tail(int number)
{
	if (number == 2)
		return -1;
	return tripled(number + 1);
}

APART int by_pointer(int (*function)(int), int number)
{
	return function(number);
}

APART long by_library(const char *digits)
{
	return strtol(digits, NULL, 10);
}

APART int descend(int depth)
{
	int below = depth ? descend(depth - 1) : 0;

	printf("[\"descend\", %d, %d]\n", depth, below + depth);
	return below + depth;
}

APART double halved(int number)
{
	return number / 2.0;
}

APART int leap(int number)
{
	if (number % 2)
		longjmp(escape, 1);
	printf("[\"leap\", %d, %d]\n", number, number);
	return number;
}

static void returns(int size)
{
	for (int i = 0; i < size + 3; i++)
		printf("[\"by_tail\", %d, %d]\n", i, by_tail(i));
	printf("[\"by_tail\", 9, %d]\n", by_tail(9));
	total = tripled(size);
	printf("[\"by_pointer\", 5, %d]\n", by_pointer(tripled, 5));
	printf("[\"by_library\", \"-42\", %ld]\n", by_library("-42"));
	printf("[\"halved\", 5, %g]\n", halved(5));
	descend(size + 2);
	for (volatile int i = 0; i < 4; i++)
		if (!setjmp(escape))
			leap(i);
}

APART void loop_first(int left)
{
	do
		keep(&total);
	while (--left > 0);
}

APART void look(const struct node *node, const char *text, struct inner pair)
{
	keep(node);
	keep(text);
	keep(&pair); /* @pair */
}

APART void forget(int lost)
{
	printf("%d\n", lost);
	keep(&total); /* @forgotten */
	keep(&huge);
}

static void oddities(int size)
{
	static char endless[5000];
	struct inner pair = { 0x0102, 3 };

	memset(endless, 'x', sizeof(endless) - 1);
	look(NULL, NULL, pair);
	look((const struct node *)8, "\"\033[2J\n", pair);
	look(NULL, endless, pair);
	loop_first(size + 2);
	loop_first(size + 4);
	forget(size);
}

static void *work(void *base)
{
	for (int i = 0; i < 20; i++)
		tripled((int)(intptr_t)base + i);
	return NULL;
}

static void threads(int size)
{
	pthread_t workers[3];

	for (intptr_t i = 0; i < 3; i++)
		pthread_create(&workers[i], NULL, work, (void *)(100 * (i + size)));
	for (int i = 0; i < 3; i++)
		pthread_join(workers[i], NULL);
}

/* An optimiser keeps none of these locals, and describes each by a DWARF expression. */
#pragma GCC diagnostic ignored "-Wunused-variable"
APART long derive(int left, unsigned right, const long *cell)
{
	int sum = left + 7, product = left * -3, negated = -left, quotient = left / 3;
	int least = left < (int)right ? left : (int)right, size = abs(left),
	    halved_left = left >> 1;
	unsigned shifted = right >> 3, remainder = right % 7, masked = ~right & 0xff0;
	long widened = left, loaded = *cell + 1, constant = -5000000000;
	signed char narrowed = (signed char)right;
	int is_less = left < 3, ratio = (int)right / left;
	struct inner split = { (short)left, (unsigned char)right };
	const int *alias = &sum;

	keep(cell);
	keep(&total);
	return left + (long)right + *cell;
}

APART int crash(const int *pointer)
{
	return *pointer;
}

int main(int argc, char **argv)
{
	int size = argc > 2 ? atoi(argv[2]) : 1;

	setvbuf(stdout, NULL, _IONBF, 0);
	if (strcmp(argv[1], "values") == 0)
		values(size);
	else if (strcmp(argv[1], "returns") == 0)
		returns(size);
	else if (strcmp(argv[1], "oddities") == 0)
		oddities(size);
	else if (strcmp(argv[1], "threads") == 0)
		threads(size);
	else if (strcmp(argv[1], "derive") == 0)
		derive(-20 * size, 4000000200U * size, &(long){ -9 });
	else if (strcmp(argv[1], "crash") == 0)
		return crash(NULL) + 1;
	else
		while (size-- > 0)
			look(NULL, argv[1], (struct inner){ (short)size, 0 });
	return 0;
}
