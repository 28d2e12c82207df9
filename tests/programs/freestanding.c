/* Needs no C library, so any x86 compiler can build it with -m32. It is killed at the end. */
#define KEEP __attribute__((noinline, used))

KEEP void begin(void)
{
	__asm__ volatile("");
}

KEEP void done(void)
{
	__asm__ volatile("");
}

KEEP int fibonacci(int n) /* NOLINT(misc-no-recursion) */
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

void start(void)
{
	volatile int n = 6;

	begin();
	n = fibonacci(n);
	done();
	__builtin_trap();
}
