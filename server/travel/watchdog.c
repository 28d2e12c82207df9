#include "server/travel/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"

enum {
	PERIOD_MILLISECONDS = 50,
	MOST_PERIODS = 600, /* for one run, which is at most a few seconds of honest code */
};

static uint64_t resident_size(pid_t pid)
{
	struct buffer sizes = { 0 };
	uint64_t pages;
	char *rest;

	file_read(&sizes, "/proc/%d/statm", pid);
	strtoull(buffer_string(&sizes), &rest, 10);
	pages = strtoull(rest, NULL, 10);
	buffer_free(&sizes);
	return pages * (uint64_t)getpagesize();
}

static const char *judge(const struct watchdog *watchdog, pid_t pid, unsigned periods)
{
	if (periods > MOST_PERIODS)
		return "it ran for 30 seconds without a stop";
	if (resident_size(pid) > watchdog->most_memory)
		return "it took more than half of this machine's memory";
	return NULL;
}

/* Periods are counted, not timed, so that a suspended machine does not count against a replay. */
static void *watch(void *context)
{
	struct watchdog *watchdog = context;
	struct pollfd stop = { .fd = watchdog->stop_fd, .events = POLLIN };
	uint64_t last_runs = 0;

	for (unsigned periods = 0; poll(&stop, 1, PERIOD_MILLISECONDS) <= 0;) {
		pid_t pid = __atomic_load_n(&watchdog->running, __ATOMIC_ACQUIRE);
		uint64_t runs = __atomic_load_n(&watchdog->runs, __ATOMIC_RELAXED);
		const char *verdict;

		periods = runs == last_runs ? periods + 1 : 0;
		last_runs = runs;
		if (pid && (verdict = judge(watchdog, pid, periods))) {
			__atomic_store_n(&watchdog->verdict, verdict, __ATOMIC_RELEASE);
			kill(pid, SIGKILL);
		}
	}
	return NULL;
}

int watchdog_start(struct watchdog *watchdog, uint64_t most_memory)
{
	int status;

	watchdog->most_memory = most_memory;
	if ((watchdog->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
		return -errno;
	if ((status = pthread_create(&watchdog->thread, NULL, watch, watchdog)) != 0)
		close(watchdog->stop_fd);
	watchdog->is_started = status == 0;
	return -status;
}

void watchdog_stop(struct watchdog *watchdog)
{
	if (!watchdog->is_started)
		return;
	eventfd_write(watchdog->stop_fd, 1);
	pthread_join(watchdog->thread, NULL);
	close(watchdog->stop_fd);
	watchdog->is_started = false;
}
