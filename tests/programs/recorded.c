/* Things that tracectl has to record and show. */
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/programs/cases.h"

static volatile long total;
static long *volatile nowhere;
static sigjmp_buf target;

#define STEP(name) \
	static OPAQUE void name(void) \
	{ \
		total++; \
	}

STEP(first)
STEP(second)
STEP(third)

static inline __attribute__((always_inline)) void inlined(void)
{
	second();
	total++;
}

static OPAQUE void jumper(void)
{
	total++;
	third();
}

static long tree(void)
{
	first();
	inlined();
	jumper();
	first();
	return total;
}

static OPAQUE void on_signal(int number)
{
	second();
	total += number;
}

static long handled(void)
{
	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, SIG_IGN);
	raise(SIGUSR1);
	raise(SIGUSR2);
	first();
	return total;
}

static OPAQUE void escape(int number)
{
	siglongjmp(target, number);
}

static OPAQUE void store(void)
{
	*nowhere = 1; /* the fault */
}

static long escaped(void)
{
	signal(SIGSEGV, escape);
	if (sigsetjmp(target, 1) == 0)
		store();
	first();
	return total;
}

static long fault(void)
{
	first();
	store(); /* its caller */
	return total;
}

static long assertion(void)
{
	assert(total < 0); /* the assertion */
	return total;
}

static OPAQUE long bottomless(long depth)
{
	return depth < 0 ? 0 : bottomless(depth + 1) * total + 1 + total;
}

static void *descend(void *unused)
{
	total = bottomless(0);
	return unused;
}

static void run_thread(void *(*function)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 32 << 10);
	REQUIRE(pthread_create(&thread, &attributes, function, NULL) == 0);
	pthread_join(thread, NULL);
}

static long overflow(void)
{
	run_thread(descend);
	return total;
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "wo\"rk\033er");
	second();
	return unused;
}

static long threads(void)
{
	run_thread(work);
	run_thread(work);
	first();
	return total;
}

static void *outlive(void *leader)
{
	pthread_join((pthread_t)leader, NULL);
	store();
	return NULL;
}

static long leader_exits(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, outlive, (void *)pthread_self());
	pthread_exit(NULL);
}

static void *replace(void *unused)
{
	third();
	execv("/nonexistent", arguments);
	execv(arguments[0], arguments);
	return unused;
}

static long exec(void)
{
	return (long)replace(NULL);
}

static long exec_in_thread(void)
{
	run_thread(replace);
	return 0;
}

static long forked(void)
{
	int status;

	if (fork() == 0) {
		first();
		_exit(7);
	}
	wait(&status);
	second();
	return status;
}

static long killed(void)
{
	first();
	return raise(SIGKILL);
}

static long echo(void)
{
	char line[64];

	REQUIRE(fgets(line, sizeof(line), stdin));
	printf("%s%d\n", line, getpgrp() == getpgid(getppid()));
	exit((int)strtol(line, NULL, 10));
}

/* Each line of input is one call of first(), and the end of it one of second(). */
static long waiting(void)
{
	char c;

	do
		REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
	while (read(STDIN_FILENO, &c, 1) == 1 && (first(), c != '.'));
	second();
	return total;
}

/* A run of nops and a return, longer each time and so of another flow. */
static long generated(void)
{
	unsigned char *code = mmap((void *)0x20000000, 4096, PROT_NONE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	long rounds = strtol(arguments[0], NULL, 10);

	for (long i = 0; i < rounds; i++) {
		mprotect(code, 4096, PROT_READ | PROT_WRITE);
		code[i] = 0x90;
		code[i + 1] = 0xc3;
		mprotect(code, 4096, PROT_READ | PROT_EXEC);
		((void (*)(void))code)();
	}
	return munmap(code, 4096);
}

/* Code at the start, in the middle and at the end of as many gigabytes as the argument says. */
static long sparse(void)
{
	size_t half = strtoul(arguments[0], NULL, 10) << 29;
	unsigned char *code = mmap(NULL, 2 * half + 1, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	REQUIRE(code != MAP_FAILED);
	for (size_t i = 0; i < 3; i++) {
		code[i * half] = 0xc3; /* ret */
		((void (*)(void))(code + i * half))();
	}
	return 0;
}

static void *run_new_code(void)
{
	unsigned char *code =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*code = 0xc3; /* ret */
	mprotect(code, 4096, PROT_READ | PROT_EXEC);
	((void (*)(void))code)();
	return code;
}

/* Storing a trace takes longer than the timer, so its signal comes between two pieces. */
static long signal_between(void)
{
	signal(SIGALRM, on_signal);
	for (int i = 0; i < 5; i++) {
		void *code = run_new_code();
		long before = total;

		ualarm(500, 0);
		munmap(code, 4096);
		while (total == before)
			usleep(1000);
	}
	return total;
}

/* Plain instructions take no room in PT, so the stub's own journal wraps before the buffer does. */
static long silent_stretch(void)
{
	first();
	munmap(run_new_code(), 4096);
	second();
	__asm__ volatile("mov $4000, %%ecx; 1: .rept 2000; nop; .endr; dec %%ecx; jnz 1b"
			 :
			 :
			 : "ecx", "cc");
	third();
	return total;
}

RUN_CASES(CASE(signal_between), CASE(silent_stretch), CASE(tree), CASE(handled), CASE(escaped),
	  CASE(fault), CASE(assertion), CASE(overflow), CASE(threads), CASE(leader_exits),
	  CASE(exec), CASE(exec_in_thread), CASE(forked), CASE(killed), CASE(echo), CASE(waiting),
	  CASE(generated), CASE(sparse))
