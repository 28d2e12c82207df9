/* Signals and faults that the program handles. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "tests/programs/cases.h"
#include "tests/programs/handler.h"

static volatile long count;
static sigjmp_buf escape;
static char *page;
static int ends[2];

HANDLER(counts)
{
	count++;
}

static long handler(void)
{
	handle(SIGUSR1, counts, 0);
	raise(SIGUSR1);
	raise(SIGUSR1);
	return count;
}

HANDLER(raises)
{
	raise(SIGUSR1);
	count *= 10;
}

static long nested(void)
{
	handle(SIGUSR1, counts, 0);
	handle(SIGUSR2, raises, 0);
	raise(SIGUSR2);
	return count;
}

/* The second handler starts before the first has run one instruction. */
static long two_at_once(void)
{
	handle(SIGUSR1, counts, 0);
	handle(SIGUSR2, counts, 0);
	mask(SIG_BLOCK, 1UL << (SIGUSR1 - 1) | 1UL << (SIGUSR2 - 1));
	raise(SIGUSR1);
	raise(SIGUSR2);
	mask(SIG_SETMASK, 0);
	return count;
}

static char other_stack[1 << 16];

HANDLER(finds_its_stack)
{
	count = (size_t)((char *)__builtin_frame_address(0) - other_stack) < sizeof(other_stack);
}

static long alternate_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	handle(SIGUSR1, finds_its_stack, SA_ONSTACK);
	raise(SIGUSR1);
	return count;
}

extern char illegal[], after_int3[];

HANDLER(skips_the_instruction)
{
	greg_t *registers = registers_in(context);

	REQUIRE(registers[REG_RIP] == (greg_t)illegal && info->si_addr == illegal);
	registers[REG_RIP] += 2;
	registers[REG_R11] += 100;
}

static OPAQUE long edited_context(void)
{
	long result;

	handle(SIGILL, skips_the_instruction, 0);
	__asm__ volatile("mov $5, %%r11; illegal: ud2; mov %%r11, %0" : "=r"(result) : : "r11");
	return result;
}

HANDLER(leaves)
{
	siglongjmp(escape, 1);
}

static long jump_out(void)
{
	handle(SIGUSR1, leaves, 0);
	sigsetjmp(escape, 1);
	if (++count < 3)
		raise(SIGUSR1);
	return count;
}

HANDLER(opens_the_page)
{
	REQUIRE((size_t)((char *)info->si_addr - page) < 4096);
	mprotect(page, 4096, PROT_READ | PROT_WRITE);
	count++;
}

/* Faults in a plain store, a rip-relative one, an indirect jump, and the middle of a `rep`. */
static OPAQUE long retried_faults(void)
{
	static char pages[2][4096] __attribute__((aligned(4096)));
	char *start = pages[1] - 8;
	long size = 16;

	page = pages[1];
	handle(SIGSEGV, opens_the_page, 0);
	mprotect(page, 4096, PROT_NONE);
	*(volatile char *)page = 1;
	mprotect(page, 4096, PROT_NONE);
	__asm__ volatile("addb $2, %0; lea 1f(%%rip), %%rax; mov %%rax, %1"
			 : "+m"(pages[1][0]), "=m"(pages[1][16])
			 :
			 : "rax");
	mprotect(page, 4096, PROT_NONE);
	__asm__ volatile("jmp *%0; ud2; 1:" : : "m"(pages[1][16]));
	count += page[0] * 10;
	mprotect(page, 4096, PROT_NONE);
	__asm__ volatile("rep stosb" : "+D"(start), "+c"(size) : "a"(9) : "memory");
	return count + page[7] * 100;
}

/* The call's own push faults, so the call must leave no trace of having begun. */
static OPAQUE long call_without_stack(void)
{
	page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	handle(SIGSEGV, opens_the_page, SA_ONSTACK);
	__asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call 1f; jmp 2f; 1: ret;"
			 "2: mov %%rbx, %%rsp"
			 :
			 : "r"(page + 2048)
			 : "rbx", "memory");
	return count;
}

HANDLER(feeds_the_pipe)
{
	if (++count == 3)
		REQUIRE(write(ends[1], "x", 1) == 1);
}

static long read_under_alarms(int flags)
{
	char byte;
	long result;

	REQUIRE(pipe(ends) == 0);
	handle(SIGALRM, feeds_the_pipe, flags);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 30000 }, { 0, 30000 } }, NULL);
	result = read(ends[0], &byte, 1) < 0 ? -errno : byte;
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	return result;
}

static long restarted_call(void)
{
	return read_under_alarms(SA_RESTART);
}

static long interrupted_call(void)
{
	long result = read_under_alarms(0);

	/* On a busy machine all three alarms may come before the read. */
	return result == -EINTR || (result == 'x' && count >= 3);
}

/* A debugger's own traps make the kernel unblock SIGTRAP and reset its action. */
static long blocked_trap(void)
{
	struct sigaction action;
	unsigned long blocked;

	handle(SIGTRAP, counts, 0);
	mask(SIG_BLOCK, 1UL << (SIGTRAP - 1));
	count = strtol("17", NULL, 10);
	sigaction(SIGTRAP, NULL, &action);
	blocked = mask(SIG_SETMASK, 0);
	return (long)blocked * 10 + (action.sa_sigaction == counts);
}

static long ignored_trap(void)
{
	signal(SIGTRAP, SIG_IGN);
	count = strtol("17", NULL, 10);
	return signal(SIGTRAP, SIG_DFL) == SIG_IGN;
}

HANDLER(checks_the_trap)
{
	count = registers_in(context)[REG_RIP] == (greg_t)after_int3;
}

static OPAQUE long own_int3(void)
{
	handle(SIGTRAP, checks_the_trap, 0);
	__asm__ volatile("int3; after_int3: nop");
	return count;
}

RUN_CASES(CASE(handler), CASE(nested), CASE(two_at_once), CASE(alternate_stack),
	  CASE(edited_context), CASE(jump_out), CASE(retried_faults), CASE(call_without_stack),
	  CASE(restarted_call), CASE(interrupted_call), CASE(blocked_trap), CASE(ignored_trap),
	  CASE(own_int3))
