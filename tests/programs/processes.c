#include <spawn.h>
#include <sys/wait.h>

#include "tests/programs/cases.h"

static char *const self[] = { "/proc/self/exe", "child", NULL };

static long status_of(pid_t pid)
{
	int status;

	REQUIRE(pid > 0 && waitpid(pid, &status, 0) == pid);
	return status;
}

/* Branches enough to show in the parent's history, if the two were to share a ring. */
static OPAQUE long child(void)
{
	volatile long sum = 0;

	for (long i = 0; i < 300; i++)
		sum += i;
	return sum % 100;
}

static long forks(void)
{
	pid_t pid = fork();

	if (pid == 0)
		_exit((int)child());
	return status_of(pid);
}

static long vforks(void)
{
	pid_t pid = vfork();

	if (pid == 0)
		_exit((int)child());
	return status_of(pid);
}

static long spawns(void)
{
	pid_t pid;

	REQUIRE(posix_spawn(&pid, self[0], NULL, NULL, self, environ) == 0);
	return status_of(pid);
}

static long execs(void)
{
	return execv(self[0], self);
}

/* Says that it is ready, then sums each line of its input, until that ends. */
static long reads_lines(void)
{
	char line[64];
	long sum = 0;

	dprintf(1, "ready\n");
	while (fgets(line, sizeof(line), stdin)) {
		sum += strtol(line, NULL, 10);
		dprintf(1, "sum %ld\n", sum);
	}
	REQUIRE(!ferror(stdin));
	return sum;
}

RUN_CASES(CASE(child), CASE(forks), CASE(vforks), CASE(spawns), CASE(execs), CASE(reads_lines))
