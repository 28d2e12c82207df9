/* A thread's registers, on the way into time travel's code and out of it. */
#include "arch/travel.h"
#include "arch/x86/general.h"
#include "arch/x86/jit/runtime.h"
#include "arch/x86/travel/routines.h"
#include "base/macros.h"

enum {
	SYSCALL_SIZE = 2,
	FLAG_DIRECTION = 0x400,
	PROGRAMS_FLAGS = 0xcd5, /* the arithmetic ones, and the direction */
	/* From the return address at the bottom of a signal frame, and in the FPU state at its top.
	 */
	FRAME_FPU_POINTER = 232,
	FPU_MAGIC = 464,
	FPU_LEGACY_SIZE = 512,
	FPU_HAS_EXTENDED_STATE = 0x46505853,
	LARGEST_FRAME = 64 << 10,
};

#define IS_AT(member, offset) \
	_Static_assert(AREA_RING + offsetof(struct travel_area, member) == (offset), #member)
IS_AT(flags, TRAVEL_FLAGS);
IS_AT(stack_top, TRAVEL_STACK_TOP);
IS_AT(result, TRAVEL_RESULT);
IS_AT(cursor, TRAVEL_CURSOR);
IS_AT(turn, TRAVEL_TURN);
IS_AT(is_contended, TRAVEL_IS_CONTENDED);
IS_AT(block_count, TRAVEL_BLOCK_COUNT);
IS_AT(value, TRAVEL_VALUE);
IS_AT(extended, TRAVEL_EXTENDED);
IS_AT(filter, TRAVEL_FILTER);
IS_AT(scratch, TRAVEL_SCRATCH);
IS_AT(log, TRAVEL_LOG);
_Static_assert(sizeof(struct travel_area) <= TRAVEL_RING_WORDS * sizeof(uint32_t) &&
		       TRAVEL_LOG_BYTES == TRAVEL_LOG_SIZE && CALL_REMAPS == INPUT_REMAPS &&
		       sizeof(struct general) == sizeof(struct x86_general_64),
	       "the routines know this area");

static struct x86_general_64 *named(struct general *general)
{
	return (struct x86_general_64 *)general;
}

static const struct x86_general_64 *named_const(const struct general *general)
{
	return (const struct x86_general_64 *)general;
}

void travel_enter(const struct jit *jit, struct general *general, struct jit_area *area,
		  addr_t area_address, uint64_t counter, uint32_t offset)
{
	struct travel_area *own = travel_area_of(area);

	own->stack_top = area_address + TRAVEL_REGISTERS;
	own->thread_pointer = named(general)->fs_base;
	own->cursor = own->block_count = 0;
	own->turn = TURN_RUNNING;
	named(general)->orig_rax = UINT64_MAX;
	jit_enter(jit, general, area, area_address, counter, offset);
}

static uint64_t *by_number(struct x86_general_64 *r, size_t number)
{
	uint64_t *const all[] = { &r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
				  &r->rsi, &r->rdi, &r->r8,  &r->r9,  &r->r10, &r->r11,
				  &r->r12, &r->r13, &r->r14, &r->r15 };

	return all[number];
}

addr_t travel_prepare_rescue(const struct jit *jit, struct general *general, struct jit_area *area,
			     addr_t area_address, uint64_t blocked)
{
	struct travel_area *own = travel_area_of(area);
	struct x86_general_64 *registers = named(general);

	for (size_t i = 0; i < COUNT_OF(own->registers); i++)
		own->registers[i] = *by_number(registers, i);
	own->flags = registers->eflags;
	own->resume = registers->rip;
	own->result = blocked;
	registers->rbx = area_address;
	return jit->base + jit->dialect_tail + travel_routine_rescuing_call;
}

static void load_saved(struct x86_general_64 *r, const struct travel_area *own, bool with_flags)
{
	for (size_t i = 0; i < COUNT_OF(own->registers); i++)
		*by_number(r, i) = own->registers[i];
	if (with_flags)
		r->eflags = (r->eflags & ~(uint64_t)PROGRAMS_FLAGS) | (own->flags & PROGRAMS_FLAGS);
}

static void undo_routine(struct x86_general_64 *registers, const struct travel_area *own,
			 uint64_t progress)
{
	if (progress >= travel_routine_record_input_has_registers)
		load_saved(registers, own, progress >= travel_routine_record_input_has_flags);
	registers->orig_rax = UINT64_MAX;
}

/* Just after the call, orig_rax stays as it is, so that the kernel can restart the call. */
static void leave_after_call(struct x86_general_64 *registers, const struct travel_area *own,
			     uint64_t at)
{
	bool is_stored = at >= travel_routine_has_result;
	uint64_t result = is_stored ? own->result : registers->rax;
	uint64_t flags = is_stored ? own->result_flags : registers->r11;

	load_saved(registers, own, true);
	registers->rax = result;
	registers->r11 = flags;
	if (at > travel_routine_call + SYSCALL_SIZE)
		registers->orig_rax = UINT64_MAX;
}

bool travel_leave_routine(const struct jit *jit, struct general *general, struct jit_area *area)
{
	const uint32_t starts[] = { travel_routine_record_gate, travel_routine_replay_gate,
				    travel_routine_replay_input, travel_routine_record_input };
	struct x86_general_64 *registers = named(general);
	uint64_t at = registers->rip - jit->base - jit->dialect_tail, number = registers->rax;
	size_t routine = 0;

	if (at >= travel_routine_end)
		return false;
	if (at > travel_routine_call) {
		leave_after_call(registers, travel_area_of(area), at);
		registers->rip = jit->base + jit_runtime_after_syscall;
		return true;
	}
	while (at < starts[routine])
		routine++;
	undo_routine(registers, travel_area_of(area), at - starts[routine]);
	if (at == travel_routine_call)
		registers->rax = number;
	/* The routines for inputs get their site in rcx, and the jump to them comes just before. */
	registers->rip = at >= travel_routine_replay_gate ? jit->base + jit_runtime_gate
							  : registers->rcx - 1;
	return true;
}

int travel_uncounted(const struct jit_mark *mark, unsigned phase)
{
	if (phase == PHASE_BEFORE)
		return mark->index - mark->counted;
	return phase == PHASE_BEFORE_SYSCALL ? -1 : 0;
}

uint32_t travel_last_block(struct jit_area *area)
{
	uint32_t id;

	memcpy(&id, (const char *)area + TRAVEL_LAST_BLOCK, sizeof(id));
	return id;
}

uint64_t travel_before_call(struct jit_area *area, struct general *general)
{
	struct x86_general_64 *registers = named(general);
	uint64_t counter;

	load_saved(registers, travel_area_of(area), true);
	counter = registers->r11;
	registers->rcx = area->registers[AREA_RCX / 8];
	registers->r11 = area->registers[AREA_R11 / 8];
	registers->rip = area->mailbox.target - SYSCALL_SIZE;
	return counter - 1;
}

bool travel_is_redirected(struct jit_area *area)
{
	const struct travel_area *own = travel_area_of(area);

	return own->second_argument != own->registers[AREA_RSI / 8];
}

bool travel_is_limit_trap(const struct jit *jit, uint32_t offset)
{
	static const uint8_t check[] = { 0x67, 0xe3, 3, 0x0f, 0x1f, 0x40, 0xcc, 0x49, 0x87, 0xcb };

	return offset >= sizeof(check) && offset < jit->dialect_tail &&
	       memcmp(jit->view + offset - 6, check, sizeof(check)) == 0;
}

void travel_leave_limit_trap(struct general *general)
{
	struct x86_general_64 *registers = named(general);
	uint64_t counter = __builtin_bswap64(registers->rcx);

	registers->rcx = registers->r11;
	registers->r11 = counter;
}

uint64_t *travel_repeat_count(struct general *general)
{
	return &named(general)->rcx;
}

bool travel_pending_copy(const uint8_t *code, const struct general *general, struct range *from,
			 addr_t *to)
{
	const struct x86_general_64 *registers = named_const(general);

	*from = range_at(registers->rsi, registers->rcx);
	*to = registers->rdi;
	return code[0] == 0xf3 && code[1] == 0xa4 && !(registers->eflags & FLAG_DIRECTION);
}

void travel_advance_copy(struct general *general, uint64_t size)
{
	named(general)->rsi += size;
	named(general)->rdi += size;
	named(general)->rcx -= size;
}

bool travel_general_differs(const struct general *one, const struct general *other)
{
	return travel_digest(one, false) != travel_digest(other, false) ||
	       ((named_const(one)->eflags ^ named_const(other)->eflags) & PROGRAMS_FLAGS);
}

/* Many instructions leave arithmetic flags undefined, and CPUs of two makers then differ. */
uint64_t travel_digest(const struct general *general, bool is_at_call)
{
	struct general copy = *general;
	struct x86_general_64 *registers = named(&copy);
	uint64_t digest = 0;

	registers->orig_rax = 0;
	registers->eflags &= FLAG_DIRECTION;
	if (is_at_call)
		registers->rcx = registers->r11 = 0;
	for (size_t i = 0; i < COUNT_OF(copy.words); i++) {
		digest = (digest ^ copy.words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		digest ^= digest >> 32;
	}
	return digest;
}

addr_t *travel_pc(struct general *general)
{
	return &named(general)->rip;
}

addr_t *travel_sp(struct general *general)
{
	return &named(general)->rsp;
}

addr_t travel_thread_pointer(const struct general *general)
{
	return named_const(general)->fs_base;
}

void travel_set_call_result(struct general *general, int64_t result)
{
	named(general)->rax = (uint64_t)result;
}

void travel_finish_call(struct general *general, int64_t result)
{
	struct x86_general_64 *registers = named(general);

	registers->rip += SYSCALL_SIZE;
	registers->rax = (uint64_t)result;
	registers->rcx = registers->rip;
	registers->r11 = (registers->eflags & PROGRAMS_FLAGS) | 0x202;
}

void travel_finish_logged_call(struct general *general, const struct call_input *input)
{
	travel_finish_call(general, input->result);
	named(general)->r11 = input->flags;
}

struct range travel_signal_frame(const struct general *general,
				 size_t (*read)(void *context, addr_t address, void *data,
						size_t size),
				 void *context)
{
	addr_t start = named_const(general)->rsp, fpu;
	uint32_t magic_and_size[2];
	struct range frame;

	if (read(context, start + FRAME_FPU_POINTER, &fpu, sizeof(fpu)) < sizeof(fpu) ||
	    read(context, fpu + FPU_MAGIC, magic_and_size, sizeof(magic_and_size)) <
		    sizeof(magic_and_size))
		return (struct range){ 0 };
	frame = (struct range){ start, fpu + (magic_and_size[0] == FPU_HAS_EXTENDED_STATE
						      ? magic_and_size[1]
						      : FPU_LEGACY_SIZE) };
	return range_size(frame) <= LARGEST_FRAME ? frame : (struct range){ 0 };
}
