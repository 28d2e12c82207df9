/* Failures to record with every value, and to explain afterwards. */
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/random.h>

#include "tests/programs/cases.h"

struct node {
	struct node *next;
	long value;
};

static struct queue {
	struct node *head;
	int count;
} * queue;

static long drawn;

static OPAQUE void push(long value)
{
	struct node *node = malloc(sizeof(*node));

	*node = (struct node){ queue->head, value };
	queue->head = node; /* push */
	queue->count++;
}

static OPAQUE long pop(void)
{
	struct node *node = queue->head;
	long value = node->value; /* crash */

	queue->head = node->next;
	queue->count--;
	free(node);
	return value;
}

static OPAQUE long pop_by_jump(void)
{
	return pop();
}

static void *spoil(void *unused)
{
	prctl(PR_SET_NAME, "spoiler");
	queue->head = NULL; /* spoil */
	return unused;
}

/* Prints the values that it pushes, which no replay could work out for itself. */
static void fill_and_spoil(void)
{
	pthread_t thread;

	queue = calloc(1, sizeof(*queue));
	for (int i = 0; i < 3; i++) {
		REQUIRE(getrandom(&drawn, sizeof(int), 0) == sizeof(int));
		printf("%ld\n", drawn);
		push(drawn);
	}
	fflush(stdout);
	pop_by_jump();
	pthread_create(&thread, NULL, spoil, NULL);
	pthread_join(thread, NULL);
}

static long crashes(void)
{
	fill_and_spoil();
	return pop();
}

static long asserts(void)
{
	struct queue *mine;

	fill_and_spoil();
	mine = queue;
	assert(mine->head);
	return 0;
}

static void give_up(int number)
{
	queue->count = -number;
	_exit(3);
}

static long handles_crash(void)
{
	signal(SIGSEGV, give_up);
	return crashes();
}

static long crashes_on_input(void)
{
	puts("ready");
	fflush(stdout);
	while (getchar() == 'x') {
		puts("ready");
		fflush(stdout);
	}
	return crashes();
}

/* Its nth run fails, as counted in a file. It prints the signals that it finds blocked or ignored.
 */
static long fails_in_time(void)
{
	int fd = open(arguments[0], O_WRONLY | O_APPEND | O_CREAT, 0600);
	struct sigaction action;
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (int number = 1; number < SIGSYS; number++)
		if (sigismember(&blocked, number) ||
		    (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN))
			printf("signal %d\n", number);
	REQUIRE(write(fd, ".", 1) == 1);
	return lseek(fd, 0, SEEK_END) == atoi(arguments[1]) ? crashes() : 0;
}

static long calls_library(void)
{
	void *library = dlopen(arguments[0], RTLD_NOW);
	long (*step)(long);

	REQUIRE(library && (step = (long (*)(long))dlsym(library, "library_step")));
	drawn = step(step(20));
	return crashes();
}

static long runs_long(void)
{
	push((queue = calloc(1, sizeof(*queue)), 7));
	for (volatile long i = 0; i < 40000000; i++)
		continue;
	queue->head = NULL;
	return pop();
}

static long has_avx(void)
{
	return __builtin_cpu_supports("avx") != 0;
}

/* A test puts other code in the room, which finds a path in rdi. */
static long has_room(void)
{
	static char path[256];

	strncpy(path, arguments[0], sizeof(path) - 1);
	__asm__ volatile(".globl room; room: .fill 48, 1, 0x90" : : "D"(path) : "memory");
	return crashes();
}

RUN_CASES(CASE(crashes), CASE(asserts), CASE(handles_crash), CASE(crashes_on_input),
	  CASE(fails_in_time), CASE(calls_library), CASE(runs_long), CASE(has_avx), CASE(has_room))
