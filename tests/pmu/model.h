/*
 * A model of an Intel PMU and the kernel's driver for it, linked into a copy of the stub in place
 * of server/trace/perf/kernel.c and cpu_identify().
 *
 * PMU_MODEL names a folder. Its proc/ and sys/ stand for the real ones, and each other file is a
 * knob that is read whenever it matters. tests/harness/pmu.py lists them.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "arch/insn.h"
#include "base/buffer.h"

struct event {
	struct perf_event_attr attr;
	pid_t tid; /* zero once it is closed */
	bool is_enabled;

	struct perf_event_mmap_page *header;
	uint8_t *data;
	size_t size;
	uint64_t written; /* the header shows this only once the thread is off the CPU */

	bool is_in_user_code;
	uint64_t last_sync_point;
};

/* machine.c */
int knob_text(const char *name, struct buffer *text);
long knob(const char *name, long otherwise);
void knob_set(const char *name, uint64_t value); /* for the test to read */

/* driver.c. The enabled event of a thread, or NULL. */
struct event *event_of(pid_t tid);
bool event_is_bts(const struct event *event);
void event_write(struct event *event, const void *bytes, size_t size);
void event_publish(struct event *event);

/* unit.c: what the trace unit writes as the thread comes, runs and goes. */
void unit_enter(struct event *event, addr_t pc);
void unit_retire(struct event *event, const struct insn *insn, addr_t next);
void unit_leave(struct event *event, addr_t pc, bool by_syscall);
