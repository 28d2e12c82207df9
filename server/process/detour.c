#include "server/process/detour.h"

#include "server/process/breakpoint.h"
#include "server/process/padding.h"
#include "server/process/registers.h"
#include "server/process/step.h"

enum {
	PASSES_BEFORE_DETOUR = 3 /* about what it costs to make one */
};

/* The program may have unmapped the file since, and mapped something else. */
static bool is_in_place(struct space *space, const struct detour *detour)
{
	uint8_t bytes[RELOCATION_MAX_SIZE];

	return space_read_raw(space, detour->copy.address, bytes, detour->copy.size) ==
		       detour->copy.size &&
	       memcmp(bytes, detour->copy.code, detour->copy.size) == 0;
}

static bool is_current(struct space *space, const struct detour *detour)
{
	uint8_t code[INSN_MAX_SIZE];

	return space_read(space, detour->insn.address, code, detour->insn.size) == 0 &&
	       memcmp(code, detour->code, detour->insn.size) == 0 && is_in_place(space, detour);
}

/* No room is used twice while its file stays mapped, as some thread could still be in it. */
static void skip_used_room(struct space *space, struct range *room)
{
	for (size_t i = space->detours.count; i-- > 0;) {
		const struct detour *detour = &space->detours.items[i];

		if (range_contains(*room, detour->copy.address) && is_in_place(space, detour))
			room->start = detour->copy.address + detour->copy.size;
	}
}

static bool build(struct thread *thread, addr_t address)
{
	struct space *space = thread_space(thread);
	struct detour detour;
	struct relocation *copy = &detour.copy;
	struct range room;
	struct step step;

	step_decode(space, address, &step);
	if (!step.is_known || !padding_find(thread, address, &room))
		return false;
	skip_used_room(space, &room);
	room.start = MIN(roundup(room.start, space->arch->breakpoint_size), room.end);
	detour = (struct detour){ .insn = step.insn, .copy.address = room.start };
	memcpy(detour.code, step.code, step.insn.size);
	return space->arch->relocate(space->arch, step.code, &step.insn, copy) &&
	       copy->size <= range_size(room) && space_next_trap(space, room) == room.end &&
	       array_reserve(&space->detours, 1) &&
	       space_read(space, copy->address, detour.padding, copy->size) == 0 &&
	       space_write_raw(space, copy->address, copy->code, copy->size) == 0 &&
	       array_push(&space->detours, detour);
}

bool detour_enter(struct thread *thread, struct breakpoint *breakpoint)
{
	struct space *space = thread_space(thread);

	if (!space->arch->relocate)
		return false;
	if (breakpoint->detour && !is_current(space, &space->detours.items[breakpoint->detour - 1]))
		breakpoint->detour = breakpoint->passes = 0;
	if (!breakpoint->detour && ++breakpoint->passes == PASSES_BEFORE_DETOUR &&
	    build(thread, breakpoint->address))
		breakpoint->detour = space->detours.count;
	thread->detour = breakpoint->detour;
	if (thread->detour)
		thread_set_pc(thread, space->detours.items[thread->detour - 1].copy.address);
	return thread->detour != 0;
}

/* Some signals carry the address of the instruction that raised them. */
static void move_back(struct thread *thread, addr_t to)
{
	siginfo_t info;

	if (thread->in_signal_stop && thread_get_siginfo(thread, &info) == 0 &&
	    siginfo_is_fault(&info) && (uintptr_t)info.si_addr == thread_pc(thread)) {
		memcpy(&info.si_addr, &to, sizeof(info.si_addr));
		thread_set_siginfo(thread, &info);
	}
	thread_set_pc(thread, to);
}

void detour_leave(struct thread *thread)
{
	const struct detour *detour;
	addr_t pc;

	if (!thread->detour)
		return;
	detour = &thread_space(thread)->detours.items[thread->detour - 1];
	thread->detour = 0;
	pc = thread_pc(thread);
	if (pc == detour->copy.address) {
		move_back(thread, detour->insn.address);
		return;
	}
	thread->passing.pc = 0;
	if (pc == detour->copy.address + detour->copy.way_back)
		move_back(thread, insn_end(&detour->insn));
}

void detours_erase(struct space *space, const struct space *origin)
{
	array_for_each(detour, &origin->detours)
		if (is_in_place(space, detour))
			space_write_raw(space, detour->copy.address, detour->padding,
					detour->copy.size);
}
