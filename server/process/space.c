#include "server/process/space.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "server/process/breakpoint.h"
#include "server/process/tracer.h"

struct space *space_open(struct tracer *tracer, pid_t tid)
{
	int memory = file_open(O_RDWR, "/proc/%d/mem", tid);
	struct space *space = memory < 0 ? NULL : calloc(1, sizeof(*space));

	if (!space) {
		if (memory >= 0)
			close(memory);
		errno = memory < 0 ? -memory : ENOMEM;
		return NULL;
	}
	space->tracer = tracer;
	space->memory = memory;
	return space_retain(space);
}

struct space *space_retain(struct space *space)
{
	space->references++;
	return space;
}

void space_release(struct space *space)
{
	const struct space_hook *ending = &space->tracer->hooks.space_ending;

	if (--space->references > 0)
		return;
	if (ending->call)
		ending->call(ending->context, space);
	if (space->observer)
		space->observer->end(space->observer);
	breakpoints_free(space);
	array_free(&space->detours);
	array_free(&space->watches);
	close(space->memory);
	free(space);
}

size_t space_read_raw(struct space *space, addr_t address, void *data, size_t size)
{
	ssize_t done = pread(space->memory, data, size, (off_t)address);

	return done < 0 ? 0 : (size_t)done;
}

int space_write_raw(struct space *space, addr_t address, const void *data, size_t size)
{
	return pwrite(space->memory, data, size, (off_t)address) == (ssize_t)size ? 0 : -EIO;
}

size_t space_read_some(struct space *space, addr_t address, void *data, size_t size)
{
	size_t done = space_read_raw(space, address, data, size);

	breakpoints_hide(space, range_at(address, done), data);
	return done;
}

int space_read(struct space *space, addr_t address, void *data, size_t size)
{
	return space_read_some(space, address, data, size) == size ? 0 : -EIO;
}

int space_write(struct space *space, addr_t address, const void *data, size_t size)
{
	struct range range = range_at(address, size);
	uint8_t *copy = malloc(MAX(size, 1));
	int status;

	if (!copy)
		return -ENOMEM;
	memcpy(copy, data, size);
	breakpoints_overlay(space, range, copy);
	status = space_write_raw(space, address, copy, size);
	free(copy);
	space_invalidate(space, range);
	return status;
}

void space_invalidate(struct space *space, struct range range)
{
	if (space->observer)
		space->observer->invalidate(space->observer, range);
}

addr_t space_next_trap(struct space *space, struct range range)
{
	range.end = breakpoint_next_wanted(space, range);
	array_for_each(watch, &space->watches)
		if (watch->kind == WATCH_EXECUTE && range_contains(range, watch->range.start))
			range.end = watch->range.start;
	return range.end;
}

bool space_traps_at(struct space *space, addr_t address)
{
	return space_next_trap(space, range_at(address, 1)) == address;
}

static void for_each_thread(struct space *space, void (*visit)(struct thread *thread))
{
	struct process *process;
	struct thread *thread;

	DL_FOREACH(space->tracer->processes, process)
		DL_FOREACH(process->threads, thread)
			if (thread_space(thread) == space)
				visit(thread);
}

void space_interrupt_all(struct space *space)
{
	if (space->running > 0)
		for_each_thread(space, thread_interrupt);
}

bool space_claim(struct thread *thread)
{
	struct space *space = thread_space(thread);

	if (!space->claimant) {
		space->claimant = thread;
		space_interrupt_all(space);
	}
	return space->claimant == thread && space->running == 0;
}

void space_release_claim(struct thread *thread)
{
	struct space *space = thread_space(thread);

	if (space->claimant != thread)
		return;
	space->claimant = NULL;
	breakpoints_restore(space);
	for_each_thread(space, thread_reconsider);
}
