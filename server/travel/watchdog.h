/* A thread that kills a replay which takes too much time or memory while the stub waits for it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts zeroed. */
struct watchdog {
	bool is_started;
	int stop_fd; /* an eventfd */
	pthread_t thread;
	uint64_t most_memory; /* in bytes */
	pid_t running;
	uint64_t runs;
	const char *verdict; /* why it last killed one, or NULL */
};

int watchdog_start(struct watchdog *watchdog, uint64_t most_memory);
void watchdog_stop(struct watchdog *watchdog);

static inline void watchdog_begin_run(struct watchdog *watchdog, pid_t pid)
{
	__atomic_store_n(&watchdog->runs, watchdog->runs + 1, __ATOMIC_RELAXED);
	__atomic_store_n(&watchdog->running, pid, __ATOMIC_RELEASE);
}

static inline void watchdog_end_run(struct watchdog *watchdog)
{
	__atomic_store_n(&watchdog->running, 0, __ATOMIC_RELEASE);
}

static inline const char *watchdog_take_verdict(struct watchdog *watchdog)
{
	return __atomic_exchange_n(&watchdog->verdict, NULL, __ATOMIC_ACQUIRE);
}
