/* Work for tracepoints to watch:  tracepoints MODE COUNT */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

struct node {
	int value;
	const char *name;
};

long count, total, ticks;
char large[100000];

KEEP void begin(void)
{
}

KEEP void done(void)
{
}

KEEP void visit(long i, const struct node *node)
{
	__atomic_add_fetch(&total, i + (node ? node->value : 0), __ATOMIC_RELAXED);
}

/* On a slow machine, an endless timer would leave no time between one handler and the next. */
KEEP void tick(int signal)
{
	if (++ticks == 300 && signal == SIGALRM)
		alarm(0);
}

/* Every third call gets a null pointer, and the path between calls varies. */
static void *work(void *unused)
{
	for (long i = 0; i < count; i++) {
		char name[32];
		struct node node = { (int)i * 10, name };

		snprintf(name, sizeof(name), "node %ld", i);
		visit(i, i % 3 ? &node : NULL);
	}
	return unused;
}

static void work_in_threads(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void work_under_a_timer(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	work(NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static sigjmp_buf recovery;

KEEP int load(const int *address)
{
	return *address;
}

static void recover(int signal)
{
	siglongjmp(recovery, signal);
}

/* Visits have the same registers as each other. */
static void fault_repeatedly(void)
{
	signal(SIGSEGV, recover);
	sigsetjmp(recovery, 1);
	if (count-- > 0)
		load(NULL);
}

static void work_for_each_line(void)
{
	while (getchar() == '\n') {
		raise(SIGALRM);
		work(NULL);
		printf("round %ld\n", ticks);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	count = atol(argv[2]);
	memset(large, 7, sizeof(large));
	signal(SIGALRM, tick);
	begin();
	if (strcmp(argv[1], "threads") == 0)
		work_in_threads();
	else if (strcmp(argv[1], "timer") == 0)
		work_under_a_timer();
	else if (strcmp(argv[1], "faults") == 0)
		fault_repeatedly();
	else if (strcmp(argv[1], "lines") == 0)
		work_for_each_line();
	else
		work(NULL);
	done();
	printf("total %ld\n", total);
	return 0;
}
