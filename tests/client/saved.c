/*
 * The program in history-1.trace, which is as recorded but for the vDSO. It has one of each kind of
 * input and event. It was built here with
 * gcc -g -Og -static -nostdlib -Wl,-N,-e,start -fdebug-prefix-map=$PWD=. saved.c -o /tmp/saved
 */
#include <linux/mman.h>
#include <linux/sched.h>
#include <sys/syscall.h>

enum {
	PAGE = 4096,
	USER_SIGNAL = 10,
	HAS_RESTORER = 0x04000000,
};

static volatile long total;

static __attribute__((noinline)) void add(long amount)
{
	total += amount;
}

static __attribute__((noinline)) long call(long number, long a, long b, long c, long d)
{
	register long fourth __asm__("r10") = d, fifth __asm__("r8") = -1, sixth __asm__("r9") = 0;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

static void on_signal(int number)
{
	add(number);
}

void restore(void);
__asm__("restore: mov $15, %eax; syscall");

static __attribute__((used)) void run_thread(void)
{
	add(100);
	call(SYS_exit, 0, 0, 0, 0);
}

static void start_thread(const char *stack)
{
	long result = SYS_clone, before = total;

	__asm__ volatile("syscall; test %%eax, %%eax; jz run_thread"
			 : "+a"(result)
			 : "D"(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD), "S"(stack)
			 : "rcx", "r11", "memory");
	while (total == before)
		call(SYS_sched_yield, 0, 0, 0, 0);
}

__attribute__((force_align_arg_pointer)) void start(void)
{
	unsigned char *page = (unsigned char *)call(SYS_mmap, 0, PAGE, PROT_READ | PROT_WRITE,
						    MAP_PRIVATE | MAP_ANONYMOUS);
	const long action[4] = { (long)on_signal, HAS_RESTORER, (long)restore };
	unsigned leaf = 0;

	call(SYS_getrandom, (long)page, 1, 0, 0);
	add(*page);
	add((long)(__builtin_ia32_rdtsc() % 256));
	__asm__ volatile("cpuid" : "+a"(leaf) : : "rbx", "rcx", "rdx");
	add(leaf);
	call(SYS_rt_sigaction, USER_SIGNAL, (long)action, 0, sizeof(long));
	call(SYS_kill, call(SYS_getpid, 0, 0, 0, 0), USER_SIGNAL, 0, 0);
	start_thread((char *)page + PAGE - sizeof(long));
	__builtin_trap();
}
