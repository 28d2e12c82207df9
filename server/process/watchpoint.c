#include "server/process/watchpoint.h"

#include <errno.h>

#include "server/process/registers.h"
#include "server/process/tracer.h"
#include "server/process/waypoint.h"

static struct watch *find(struct space *space, struct watch wanted)
{
	array_for_each(watch, &space->watches)
		if (watch->kind == wanted.kind && watch->range.start == wanted.range.start &&
		    watch->range.end == wanted.range.end)
			return watch;
	return NULL;
}

bool watchpoint_exists(struct space *space, struct watch watch)
{
	return find(space, watch) != NULL;
}

int watchpoints_install(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct arch_port port = thread_port(thread);

	if (thread->watch_generation == space->watch_generation)
		return 0;
	thread->watch_generation = space->watch_generation;
	waypoints_forget(thread);
	return space->arch->install_watches(space->arch, &port, space->watches.items,
					    space->watches.count);
}

void watchpoints_uninstall(struct thread *thread)
{
	struct arch_port port = thread_port(thread);

	waypoints_remove_all(thread);
	if (thread->watch_generation != 0)
		thread_arch(thread)->install_watches(thread_arch(thread), &port, NULL, 0);
	thread->watch_generation = 0;
}

/* Only the kernel knows which addresses it will watch, so it is asked at once. */
static int try_out(struct thread *thread)
{
	struct space *space = thread_space(thread);
	int status =
		space->arch->check_watches(space->arch, space->watches.items, space->watches.count);

	space->watch_generation++;
	if (status == 0 && thread->state == THREAD_STOPPED &&
	    (status = watchpoints_install(thread)) < 0)
		space->watch_generation++;
	return status;
}

int watchpoint_insert(struct thread *thread, struct watch watch)
{
	struct space *space = thread_space(thread);
	int status;

	if (!array_push(&space->watches, watch))
		return -ENOMEM;
	status = try_out(thread);
	if (status < 0)
		space->watches.count--;
	else if (watch.kind == WATCH_EXECUTE)
		space_invalidate(space, range_at(watch.range.start, 1));
	return status;
}

void watchpoint_remove(struct space *space, struct watch watch)
{
	struct watch *found = find(space, watch);

	if (!found)
		return;
	array_swap_remove(&space->watches, found - space->watches.items);
	space->watch_generation++;
}

void watchpoints_remove_all(struct space *space)
{
	while (space->watches.count > 0)
		watchpoint_remove(space, space->watches.items[0]);
}

int watchpoint_find_hit(struct thread *thread, addr_t fault)
{
	struct space *space = thread_space(thread);
	struct arch_port port = thread_port(thread);

	if (space->watches.count == 0 || thread->watch_generation != space->watch_generation)
		return -1;
	return space->arch->find_watch_hit(&port, space->watches.items, space->watches.count,
					   fault);
}
