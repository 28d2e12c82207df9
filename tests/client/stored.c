/*
 * The program in version-1.trace, which is as recorded but for the vDSO. It was built here with
 * gcc -g -Og -static -nostdlib -Wl,-N,-e,start -fdebug-prefix-map=$PWD=. stored.c -o /tmp/stored
 */
static volatile int total;

static __attribute__((noinline)) void add(int amount)
{
	total += amount;
}

static inline __attribute__((always_inline)) void add_twice(int amount)
{
	add(amount);
	add(amount + total);
}

void start(void)
{
	for (int i = 1; i <= 2; i++)
		add_twice(i);
	__builtin_trap();
}
