#include "server/process/waypoint.h"

#include <errno.h>

#include "server/process/registers.h"
#include "server/process/space.h"

unsigned waypoints_available(const struct thread *thread)
{
	unsigned count = thread_arch(thread)->waypoint_slots;

	array_for_each(watch, &thread_space(thread)->watches)
		if (watch->kind == WATCH_EXECUTE && count > 0)
			count--;
	return count;
}

static bool includes(const addr_t *addresses, size_t count, addr_t address)
{
	for (size_t i = 0; i < count; i++)
		if (addresses[i] == address)
			return true;
	return false;
}

/* The kernel's work grows with the number of the last slot that is written. */
static int install(struct thread *thread, const addr_t slots[ARCH_MAX_WAYPOINTS])
{
	struct arch_port port = thread_port(thread);
	size_t count = thread_arch(thread)->waypoint_slots;
	int status;

	while (count > 0 && slots[count - 1] == thread->waypoints[count - 1])
		count--;
	if (count == 0)
		return 0;
	status = thread_arch(thread)->set_waypoints(&port, slots, count);
	/* After a failure any of them may be set, to an address that is not wanted. */
	for (size_t i = 0; i < count; i++)
		thread->waypoints[i] = status == 0 ? slots[i] : UINT64_MAX;
	return status;
}

int waypoints_set(struct thread *thread, const addr_t *addresses, size_t count)
{
	size_t available = waypoints_available(thread), vacant = 0;
	addr_t slots[ARCH_MAX_WAYPOINTS] = { 0 };

	if (count > available)
		return -ENOSPC;
	for (size_t i = 0; i < available; i++)
		if (includes(addresses, count, thread->waypoints[i]))
			slots[i] = thread->waypoints[i];
	for (size_t i = 0; i < count; i++) {
		if (includes(slots, available, addresses[i]))
			continue;
		while (slots[vacant])
			vacant++;
		slots[vacant] = addresses[i];
	}
	return install(thread, slots);
}

void waypoints_remove_all(struct thread *thread)
{
	waypoints_set(thread, NULL, 0);
}

void waypoints_forget(struct thread *thread)
{
	memset(thread->waypoints, 0, sizeof(thread->waypoints));
}
