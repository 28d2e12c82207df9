/* Which instructions take something that a replay could not work out for itself. */
#pragma once

#include "arch/travel.h"
#include "arch/x86/decode.h"

enum {
	NO_REGISTER = 0xff
};

/* Registers go by number. */
struct memory_operand {
	uint8_t base, index, scale_bits;
	bool has_fs, is_relative;
	int32_t displacement;
};

struct input_study {
	uint8_t kind; /* INPUT_LOAD and the like */
	uint8_t size; /* of the value */

	/* The loads of an INPUT_LOAD or an INPUT_OTHER_ACCESS. */
	struct memory_operand operands[2];
	unsigned operand_count;
	uint8_t modrm_at, rest_at, extension_at; /* the last counts from one */
	bool is_vex;

	uint8_t destination; /* of an instruction that has one register operand */
	bool is_wide;
};

/* A quick test, which is true of every instruction whose result is not a function of its inputs. */
bool study_may_be_unpredictable(const uint8_t *opcode);

/* False if the instruction is predictable and loads nothing but from the stack. */
bool study_input(const struct travel_mode *mode, const uint8_t *code, size_t size,
		 struct input_study *study);
