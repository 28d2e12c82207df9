#include "server/ptrace/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/file.h"
#include "server/ptrace/tracee.h"

int memory_open(struct memory *memory, pid_t tid)
{
	*memory = (struct memory){ .fd = file_open(O_RDWR, "/proc/%d/mem", tid) };
	return MIN(memory->fd, 0);
}

void memory_close(struct memory *memory)
{
	close(memory->fd);
}

static pid_t find_stopped(struct memory *memory)
{
	struct tracee *tracee;

	DL_FOREACH(memory->tracees, tracee)
		if (tracee_is_stopped(tracee))
			break;
	return tracee ? tracee->tid : memory->stopped_tid;
}

/* The tracee's stop is left for run control, which resumes it. */
static pid_t stop_one(struct memory *memory)
{
	struct tracee *tracee;
	struct stop stop;

	DL_FOREACH(memory->tracees, tracee) {
		if (!tracee_is_running(tracee))
			continue;
		tracee_interrupt(tracee);
		if (!wait_for(tracee->waiter, tracee->tid, &stop))
			continue;
		wait_defer(tracee->waiter, &stop);
		if (!stop_is_death(&stop) && stop.kind != STOP_EXEC)
			break;
	}
	return tracee ? tracee->tid : 0;
}

/*
 * With proc_mem.force_override (Linux 6.12), /proc/PID/mem obeys page protections: always, or once
 * the thread that it was opened for has exited. ptrace never does. Returns how many bytes it moved.
 */
static size_t move_by_ptrace(pid_t tid, addr_t address, uint8_t *data, size_t size, bool writes)
{
	size_t done = 0;

	while (tid && done < size && address + done <= UINTPTR_MAX - sizeof(long)) {
		size_t offset = (address + done) % sizeof(long);
		size_t count = MIN(sizeof(long) - offset, size - done);
		uintptr_t at = (uintptr_t)(address + done - offset), word;

		if ((!writes || count < sizeof(word)) &&
		    ptrace_request(tid, PTRACE_PEEKDATA, at, (uintptr_t)&word) < 0)
			break;
		if (writes)
			memcpy((uint8_t *)&word + offset, data + done, count);
		else
			memcpy(data + done, (uint8_t *)&word + offset, count);
		if (writes && ptrace_request(tid, PTRACE_POKEDATA, at, word) < 0)
			break;
		done += count;
	}
	return done;
}

size_t memory_read(struct memory *memory, addr_t address, void *data, size_t size)
{
	ssize_t result = pread(memory->fd, data, size, (off_t)address);
	size_t done = (size_t)MAX(result, 0);

	if (done < size)
		done += move_by_ptrace(find_stopped(memory), address + done, (uint8_t *)data + done,
				       size - done, false);
	return done;
}

int memory_write(struct memory *memory, addr_t address, const void *data, size_t size)
{
	ssize_t result = pwrite(memory->fd, data, size, (off_t)address);
	size_t done = (size_t)MAX(result, 0);
	pid_t tid;

	if (done < size && memory_read(memory, address + done, &(uint8_t){ 0 }, 1) == 1 &&
	    (tid = find_stopped(memory) ?: stop_one(memory)))
		done += move_by_ptrace(tid, address + done, (uint8_t *)data + done, size - done,
				       true);
	return done == size ? 0 : -EIO;
}

void memory_interrupt_all(struct memory *memory)
{
	struct tracee *tracee;

	if (memory->running > 0)
		DL_FOREACH(memory->tracees, tracee)
			tracee_interrupt(tracee);
}
