/* Ordinary work, for as many rounds as its argument says. decode-bench records it. */
#include <stdio.h>
#include <stdlib.h>

enum {
	COUNT = 64
};

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static __attribute__((noinline)) unsigned fibonacci(unsigned n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static __attribute__((noinline)) unsigned sort(unsigned seed)
{
	int numbers[COUNT];

	for (int i = 0; i < COUNT; i++)
		numbers[i] = (int)((seed = seed * 1103515245 + 12345) >> 16);
	qsort(numbers, COUNT, sizeof(numbers[0]), compare);
	return (unsigned)numbers[COUNT / 2];
}

static __attribute__((noinline)) unsigned format(unsigned value)
{
	char text[64];

	snprintf(text, sizeof(text), "%u %s %.3f", value, "units", value / 7.0);
	return (unsigned)strtoul(text, NULL, 10);
}

int main(int argc, char **argv)
{
	unsigned rounds = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1, sum = 0;

	for (unsigned i = 0; i < rounds; i++)
		sum += format(sort(i)) + fibonacci(10 + i % 3);
	printf("%u\n", sum);
	return 0;
}
