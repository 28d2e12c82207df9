/*
 * All that the hardware recorders ask of the kernel. Tests link a model of a PMU in its place.
 * Each call gives a negative errno on failure.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Returns the descriptor of an event that follows thread `tid` to any CPU. */
int kernel_open_event(const struct perf_event_attr *attr, pid_t tid);
int kernel_enable_event(int fd, bool on);
void kernel_close_event(int fd);

/* The nanoseconds for which the thread has run while the event was not on the CPU with it. */
int kernel_time_missed(int fd, uint64_t *missed);

int kernel_map(int fd, size_t offset, size_t size, int protection, void **mapping);
void kernel_unmap(void *mapping, size_t size);

/* Appends a file under /proc or /sys. */
int kernel_read_file(const char *path, struct buffer *text);
