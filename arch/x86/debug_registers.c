#include "arch/x86/debug_registers.h"

#include <errno.h>
#include <limits.h>
#include <sys/user.h>

enum {
	SLOTS = 4,
	DR_STATUS = 6,
	DR_CONTROL = 7,
	CONTROL_SETTINGS_SHIFT = 16,
};

/* What one address register watches. */
struct slot {
	addr_t address;
	unsigned size;
	enum watch_kind kind;
	size_t owner; /* the first watch that needs it */
};

struct plan {
	struct slot slots[SLOTS];
	unsigned count;
};

static size_t user_offset(unsigned number)
{
	return offsetof(struct user, u_debugreg) + number * sizeof(unsigned long);
}

static int plan_slot(struct plan *plan, struct slot slot)
{
	for (unsigned i = 0; i < plan->count; i++) {
		const struct slot *taken = &plan->slots[i];

		if (taken->address == slot.address && taken->size == slot.size &&
		    taken->kind == slot.kind)
			return 0;
	}
	if (plan->count == SLOTS)
		return -ENOSPC;
	plan->slots[plan->count++] = slot;
	return 0;
}

static unsigned first_piece_size(struct range range)
{
	unsigned size = sizeof(unsigned long);

	while (range.start % size != 0 || size > range_size(range))
		size /= 2;
	return size;
}

static int plan_watch(struct plan *plan, const struct watch *watch, size_t owner)
{
	/* The upper half of a 64-bit address space is the kernel's. */
	const addr_t limit = MIN((addr_t)ULONG_MAX, (addr_t)INT64_MAX);
	struct range left = watch->range;
	int status = 0;

	if (watch->kind == WATCH_EXECUTE)
		left = range_at(left.start, 1);
	else if (watch->kind != WATCH_WRITE && watch->kind != WATCH_ACCESS)
		return -EOPNOTSUPP;
	if (left.start >= left.end || left.end > limit)
		return -EINVAL;
	while (status == 0 && left.start < left.end) {
		unsigned size = first_piece_size(left);

		status = plan_slot(plan, (struct slot){ left.start, size, watch->kind, owner });
		left.start += size;
	}
	return status;
}

static int make_plan(struct plan *plan, const struct watch *watches, size_t count)
{
	int status = 0;

	plan->count = 0;
	for (size_t i = 0; i < count && status == 0; i++)
		status = plan_watch(plan, &watches[i], i);
	return status;
}

static unsigned long control_bits(const struct slot *slot, unsigned number)
{
	static const uint8_t kinds[] = {
		[WATCH_EXECUTE] = 0, [WATCH_WRITE] = 1, [WATCH_ACCESS] = 3
	};
	static const uint8_t sizes[] = { [1] = 0, [2] = 1, [4] = 3, [8] = 2 };
	unsigned long settings = kinds[slot->kind] | sizes[slot->size] << 2;

	return 1UL << 2 * number | settings << (CONTROL_SETTINGS_SHIFT + 4 * number);
}

int x86_check_watches(const struct arch *arch UNUSED, const struct watch *watches, size_t count)
{
	struct plan plan;

	return make_plan(&plan, watches, count);
}

int x86_install_watches(const struct arch *arch UNUSED, const struct arch_port *port,
			const struct watch *watches, size_t count)
{
	struct plan plan;
	unsigned long control = 0;
	int status = make_plan(&plan, watches, count);

	/* The kernel checks a new address against its slot's present size, so clear those first. */
	if (status == 0)
		status = port->poke_user(port->context, user_offset(DR_CONTROL), 0);
	for (unsigned i = 0; i < plan.count && status == 0; i++) {
		status = port->poke_user(port->context, user_offset(i), plan.slots[i].address);
		control |= control_bits(&plan.slots[i], i);
	}
	if (status == 0 && control != 0)
		status = port->poke_user(port->context, user_offset(DR_CONTROL), control);
	return status;
}

int x86_find_watch_hit(const struct arch_port *port, const struct watch *watches, size_t count,
		       UNUSED addr_t fault)
{
	struct plan plan;
	unsigned long fired;
	int hit = -1;

	if (count == 0 || make_plan(&plan, watches, count) < 0 ||
	    port->peek_user(port->context, user_offset(DR_STATUS), &fired) < 0)
		return -1;
	for (unsigned i = 0; i < plan.count; i++) {
		if (fired >> i & 1 && (hit < 0 || watches[hit].kind == WATCH_EXECUTE))
			hit = (int)plan.slots[i].owner;
	}
	if (fired % (1U << SLOTS) != 0)
		port->poke_user(port->context, user_offset(DR_STATUS), 0);
	return hit;
}
