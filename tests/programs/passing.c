/* Instructions that are hard to run anywhere but in their place. Each is at a label `at_*`. */
#include <pthread.h>

#include "tests/programs/cases.h"
#include "tests/programs/handler.h"

enum {
	TURNS = 20,
	WORKERS = 4
};

ASSEMBLY(every_kind, "mov $20, %edx;"
		     "1: at_relative: addq $3, counter(%rip);"
		     "test $1, %dl; at_conditional: jz 2f; inc %rax;"
		     "2: at_jump: jmp 3f; ud2;"
		     "3: at_call: call 5f; lea 4f(%rip), %rsi; at_indirect: jmp *%rsi; ud2;"
		     "4: lea -64(%rsp), %rdi; mov $9, %ecx; at_repeat: rep stosb;"
		     "at_flags: pushf; pop %rcx; and $0x100, %ecx; add %rcx, %rax;"
		     "dec %edx; jnz 1b; add counter(%rip), %rax; ret;"
		     "5: lea 3b(%rip), %rsi; sub (%rsp), %rsi; sub %rsi, %rax; at_return: ret;"
		     ".lcomm counter, 8");

extern char at_fault[];
static long faults;

HANDLER(skips)
{
	REQUIRE(registers_in(context)[REG_RIP] == (greg_t)at_fault && info->si_addr == at_fault);
	registers_in(context)[REG_RIP] += 2;
	faults++;
}

static OPAQUE long fault(void)
{
	handle(SIGILL, skips, 0);
	for (volatile int i = 0; i < TURNS; i++)
		__asm__ volatile("at_fault: ud2" : : : "memory");
	return faults;
}

static long total;

static OPAQUE void at_thread(void)
{
	__atomic_add_fetch(&total, 1, __ATOMIC_RELAXED);
}

static void *works(void *unused)
{
	for (int i = 0; i < 10 * TURNS; i++)
		at_thread();
	return unused;
}

static long threads(void)
{
	pthread_t workers[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		REQUIRE(pthread_create(&workers[i], NULL, works, NULL) == 0);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	return total;
}

RUN_CASES(CASE(every_kind), CASE(fault), CASE(threads))
