/*
 * r11 counts instructions: one `lea` before each branch adds those since the last. Like the rest of
 * a fragment, nothing here touches the flags or the program's stack.
 */
#include "arch/x86/travel/dialect.h"

#include "arch/travel.h"
#include "arch/x86/travel/routines.h"
#include "arch/x86/travel/study.h"

enum {
	DATA_REGISTER = 2, /* rdx */
	BASE_REGISTER = 3, /* rbx */
	OPCODE_NOP = 0x90,
	OPCODE_TRAP = 0xcc,
	VEX_NOT_X_OR_B = 0x60,
	END_OF_THREAD_HEADER =
		0x400, /* glibc keeps its rseq area further from the thread pointer */
};

static void put_count(struct writer *writer, unsigned counted)
{
	int step = (int)counted - writer->mark.counted;

	if (step != 0)
		PUT(writer, REX_W | REX_R | REX_B, OPCODE_LEA, 0x5b, (uint8_t)step);
	writer->mark.counted = (uint16_t)counted;
	change_state(writer, writer->mark.state);
}

/* Traps if the fragment could run past the limit, where the counter's upper half becomes zero. */
static void put_limit_check(struct writer *writer, unsigned count)
{
	put_count(writer, count - 1);
	PUT(writer, REX_W | REX_B, OPCODE_ESCAPE, 0xcb); /* bswap %r11 */
	PUT(writer, REX_W | REX_B, 0x87, 0xcb);		 /* xchg %rcx, %r11 */
	/* The trap is the last byte of a `nop`, so a replay can go on after it. */
	PUT(writer, PREFIX_ADDRESS_SIZE, OPCODE_JRCXZ, 3, OPCODE_ESCAPE, 0x1f, 0x40);
	change_state(writer, writer->mark.state);
	PUT(writer, OPCODE_TRAP, REX_W | REX_B, 0x87, 0xcb, REX_W | REX_B, OPCODE_ESCAPE, 0xcb);
	change_state(writer, writer->mark.state);
}

static void put_block_log(struct writer *writer, uint32_t id)
{
	put_spill(writer, RCX);
	PUT(writer, PREFIX_GS, OPCODE_ESCAPE, 0xb7, 0x0c, 0x25); /* movzwl %gs:count, %ecx */
	put_32(writer, TRAVEL_BLOCK_COUNT);
	PUT(writer, PREFIX_GS, 0xc7, 0x04, 0xcd); /* movl $id, %gs:blocks(,%rcx,8) */
	put_32(writer, TRAVEL_BLOCKS + offsetof(struct block_start, id));
	put_32(writer, id);
	PUT(writer, PREFIX_GS, REX | REX_R, OPCODE_STORE, 0x1c, 0xcd); /* and %r11d after it */
	put_32(writer, TRAVEL_BLOCKS + offsetof(struct block_start, counter));
	PUT(writer, OPCODE_LEA, 0x49, 1);		  /* lea 1(%rcx), %ecx */
	PUT(writer, PREFIX_GS, OPCODE_STORE, 0x0c, 0x25); /* mov %ecx, %gs:count */
	put_32(writer, TRAVEL_BLOCK_COUNT);
	put_refill(writer, RCX);
}

static void put_start(struct writer *writer, const struct jit_source *source, uint32_t id)
{
	const struct travel_mode *mode = writer->jit->dialect_mode;
	const struct insn *last = &source->insns[source->count - 1];

	put_mark(writer, PHASE_BEFORE, 0, SAVED_R11);
	if (mode->logs_blocks)
		put_block_log(writer, id);
	if (mode->is_replay) {
		put_limit_check(writer, source->count);
	} else if (insn_is_indirect(last) && last->kind != INSN_SYSCALL) {
		PUT(writer, PREFIX_GS, 0xc7, 0x04, 0x25); /* movl $id, %gs:slot */
		put_32(writer, TRAVEL_LAST_BLOCK);
		put_32(writer, id);
	}
}

/* Sets rcx, which has been spilled and still has the program's value. */
static void put_operand_address(struct writer *writer, const struct insn *insn,
				const struct memory_operand *operand)
{
	bool has_base = operand->base != NO_REGISTER, has_index = operand->index != NO_REGISTER;
	unsigned base = has_base ? operand->base : RBP, index = has_index ? operand->index : RSP;

	if (operand->is_relative) {
		put_constant(writer, RCX, insn_end(insn) + (addr_t)(int64_t)operand->displacement);
		return;
	}
	PUT(writer, REX_W | (index > RDI ? REX_X : 0) | (base > RDI ? REX_B : 0), OPCODE_LEA,
	    (has_base ? MODRM_BASE_AND_32 : 0) | RCX << 3 | MODRM_ABSOLUTE,
	    operand->scale_bits << 6 | (index & 7) << 3 | (base & 7));
	put_32(writer, (uint32_t)operand->displacement);
}

/* rcx has been spilled. The routine comes back after the site. */
static void put_site(struct writer *writer, const struct insn *insn,
		     const struct input_study *study, unsigned flags)
{
	const struct travel_mode *mode = writer->jit->dialect_mode;

	PUT(writer, REX_W, OPCODE_LEA, RCX << 3 | MODRM_RELATIVE, 5, 0, 0, 0);
	put_jump(writer,
		 writer->jit->dialect_tail + (mode->is_replay ? travel_routine_replay_input
							      : travel_routine_record_input));
	put_64(writer, insn->address);
	PUT(writer, (uint8_t)(writer->mark.index - writer->mark.counted), study->size, study->kind,
	    flags | (writer->mark.state & SAVED_CURSOR ? SITE_HAS_PROGRAMS_R11 : 0));
}

/* Returns where a short branch ends, for land_here(). */
static uint8_t *put_short_branch(struct writer *writer, uint8_t opcode)
{
	PUT(writer, opcode, 0);
	return writer->at;
}

static void land_here(const struct writer *writer, uint8_t *branch_end)
{
	if (branch_end && !writer->has_overflowed)
		branch_end[-1] = (uint8_t)(writer->at - branch_end);
}

/* Calls the routine, unless the filter rules the address out. Returns the branch that skips it. */
static uint8_t *put_load_check(struct writer *writer, const struct insn *insn,
			       const struct input_study *study,
			       const struct memory_operand *operand)
{
	const struct travel_mode *mode = writer->jit->dialect_mode;
	uint8_t *skip = NULL;

	if (!operand->has_fs) {
		put_operand_address(writer, insn, operand);
		PUT(writer, OPCODE_ESCAPE, 0xc9);	/* bswap %ecx */
		PUT(writer, OPCODE_ESCAPE, 0xb7, 0xc9); /* movzwl %cx, %ecx */
		PUT(writer, PREFIX_GS, OPCODE_ESCAPE, 0xb6,
		    0x89); /* movzbl %gs:filter(%rcx), %ecx */
		put_32(writer, TRAVEL_FILTER);
		skip = put_short_branch(writer, OPCODE_JRCXZ);
		put_slot_move(writer, OPCODE_LOAD, RCX, AREA_RCX);
	}
	put_operand_address(writer, insn, operand);
	put_slot_move(writer, OPCODE_STORE, RCX, TRAVEL_ADDRESS);
	put_site(writer, insn, study,
		 (operand->has_fs ? SITE_HAS_FS : 0) |
			 (range_contains(mode->vdso, insn->address) ? SITE_IS_READ_ONLY : 0));
	return skip;
}

/* The instruction, with the logged value as its operand. */
static void put_redirected(struct writer *writer, const struct insn *insn,
			   const struct jit_recipe *recipe, const struct input_study *study,
			   const uint8_t *code)
{
	PUT(writer, PREFIX_GS);
	for (unsigned i = 0; i < study->modrm_at; i++) {
		uint8_t byte = code[i];

		if (i + 1 == study->extension_at)
			byte = study->is_vex ? byte | VEX_NOT_X_OR_B : byte & ~(REX_X | REX_B);
		else if (i < recipe->opcode_at && byte == PREFIX_FS)
			continue;
		PUT(writer, byte);
	}
	PUT(writer, (code[study->modrm_at] & MODRM_REG) | MODRM_ABSOLUTE, 0x25);
	put_32(writer, TRAVEL_VALUE);
	put_bytes(writer, code + study->rest_at, insn->size - study->rest_at);
}

static void put_load(struct writer *writer, const struct insn *insn,
		     const struct jit_recipe *recipe, const struct input_study *study,
		     const uint8_t *code)
{
	unsigned index = writer->mark.index, state = writer->mark.state;
	uint8_t *filtered, *declined, *done;

	put_spill(writer, RCX);
	filtered = put_load_check(writer, insn, study, &study->operands[0]);
	declined = put_short_branch(writer, OPCODE_JRCXZ);
	put_refill(writer, RCX);
	put_redirected(writer, insn, recipe, study, code);
	put_mark(writer, PHASE_BEFORE, index + 1, state);
	done = put_short_branch(writer, OPCODE_JUMP_SHORT);
	land_here(writer, filtered);
	land_here(writer, declined);
	put_mark(writer, PHASE_BEFORE, index, state | SAVED_RCX);
	put_refill(writer, RCX);
	put_copy(writer, insn, recipe, code);
	land_here(writer, done);
}

/* Where the stub may have to run the instruction, and log its effects. */
static void put_in_place_checks(struct writer *writer, const struct insn *insn,
				const struct input_study *study)
{
	put_spill(writer, RCX);
	if (study->kind == INPUT_IN_PLACE)
		put_site(writer, insn, study, 0);
	for (unsigned i = 0; i < study->operand_count; i++) {
		if (i > 0)
			put_slot_move(writer, OPCODE_LOAD, RCX, AREA_RCX);
		land_here(writer, put_load_check(writer, insn, study, &study->operands[i]));
	}
	put_refill(writer, RCX);
}

static void put_value_load(struct writer *writer, unsigned reg, bool is_wide, unsigned at)
{
	PUT(writer, PREFIX_GS, (is_wide ? REX_W : REX) | (reg > RDI ? REX_R : 0), OPCODE_LOAD,
	    (reg & 7) << 3 | MODRM_ABSOLUTE, 0x25);
	put_32(writer, TRAVEL_VALUE + at);
}

/* The routine leaves the carry flag where `sahf` takes it from. */
static void put_random_flags(struct writer *writer)
{
	put_spill(writer, RAX);
	PUT(writer, 0x9f, OPCODE_ESCAPE, 0x90, 0xc0); /* lahf; seto %al */
	put_slot_move(writer, OPCODE_STORE, RAX, AREA_FLAGS);
	change_state(writer, writer->mark.state | SAVED_FLAGS);
	put_value_load(writer, RAX, false, sizeof(uint64_t));
	PUT(writer, 0x04, 0x7f, 0x9e); /* add $0x7f, %al; sahf */
	put_refill(writer, RAX);
}

/* Until the last load, the marks say that nothing has happened. */
static void put_register_input(struct writer *writer, const struct insn *insn,
			       const struct input_study *study)
{
	unsigned index = writer->mark.index, state = writer->mark.state;

	put_spill(writer, RCX);
	put_site(writer, insn, study, SITE_IS_READ_ONLY);
	if (study->kind == INPUT_RDTSCP || study->kind == INPUT_CPUID)
		put_value_load(writer, RCX, false, 8);
	else
		put_refill(writer, RCX);
	if (study->kind == INPUT_CPUID) {
		put_spill(writer, BASE_REGISTER);
		put_value_load(writer, BASE_REGISTER, false, 12);
	}
	if (study->kind <= INPUT_CPUID) {
		put_spill(writer, DATA_REGISTER);
		put_value_load(writer, DATA_REGISTER, false, 4);
	} else if (study->kind != INPUT_RDPID) {
		put_random_flags(writer);
	}
	put_value_load(writer, study->destination, study->is_wide, 0);
	put_mark(writer, PHASE_BEFORE, index + 1, state);
}

static bool needs_load_check(const struct travel_mode *mode, const struct insn *insn,
			     const struct input_study *study)
{
	const struct memory_operand *operand = &study->operands[0];

	if (range_contains(mode->vdso, insn->address))
		return true;
	/* Of all that the thread pointer leads to, only the rseq area's fields are volatile. */
	if (operand->has_fs)
		return study->size == sizeof(uint32_t) &&
		       (operand->base != NO_REGISTER ||
			operand->displacement >= END_OF_THREAD_HEADER);
	return mode->checks_all_loads && !operand->is_relative;
}

static bool takes_input(const struct travel_mode *mode, const struct insn *insn,
			const struct jit_recipe *recipe, const uint8_t *code,
			struct input_study *study)
{
	if (!mode->checks_all_loads && !recipe->has_fs &&
	    !range_contains(mode->vdso, insn->address) &&
	    !study_may_be_unpredictable(code + recipe->opcode_at))
		return false;
	return study_input(mode, code, insn->size, study) &&
	       (study->kind >= INPUT_IN_PLACE || needs_load_check(mode, insn, study));
}

static bool put_insn(struct writer *writer, const struct insn *insn,
		     const struct jit_recipe *recipe, const uint8_t *code)
{
	const struct travel_mode *mode = writer->jit->dialect_mode;
	struct input_study study;

	if (insn->kind <= INSN_INDIRECT_CALL && takes_input(mode, insn, recipe, code, &study)) {
		if (study.kind > INPUT_IN_PLACE) {
			put_register_input(writer, insn, &study);
			return true;
		}
		if (study.kind == INPUT_LOAD && insn->kind == INSN_PLAIN) {
			put_load(writer, insn, recipe, &study, code);
			return true;
		}
		study.kind = study.kind == INPUT_LOAD ? INPUT_OTHER_ACCESS : study.kind;
		if (!mode->is_replay)
			put_in_place_checks(writer, insn, &study);
	}
	/*
	 * A stop at an instruction that repeats then means that it may be half done. A jump within
	 * a fragment has no code of its own, and a replay must be able to stop before it.
	 */
	if ((recipe->opcode_at > 0 && travel_repeats(code, insn->size)) ||
	    (insn->kind == INSN_JUMP && mode->is_replay))
		PUT(writer, OPCODE_NOP);
	return false;
}

const struct jit_dialect travel_dialect = { put_start, put_count, put_insn };
