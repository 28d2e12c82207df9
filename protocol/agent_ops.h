/*
 * The opcodes of GDB's agent expressions, a stack machine on 64-bit words. An operand follows its
 * opcode, most significant byte first. The gaps are floating-point opcodes, which GDB never emits.
 */
#pragma once

enum agent_op {
	/* These replace the top two words with one. The top is the right-hand side. */
	AGENT_ADD = 0x02,
	AGENT_SUB = 0x03,
	AGENT_MUL = 0x04,
	AGENT_DIV_SIGNED = 0x05,
	AGENT_DIV_UNSIGNED = 0x06,
	AGENT_REM_SIGNED = 0x07,
	AGENT_REM_UNSIGNED = 0x08,
	AGENT_LSH = 0x09,
	AGENT_RSH_SIGNED = 0x0a,
	AGENT_RSH_UNSIGNED = 0x0b,
	AGENT_BIT_AND = 0x0f,
	AGENT_BIT_OR = 0x10,
	AGENT_BIT_XOR = 0x11,
	AGENT_EQUAL = 0x13,
	AGENT_LESS_SIGNED = 0x14,
	AGENT_LESS_UNSIGNED = 0x15,

	/* These replace the top word. */
	AGENT_LOG_NOT = 0x0e,
	AGENT_BIT_NOT = 0x12,
	AGENT_EXT = 0x16,      /* operand: the number of bits to keep, in one byte */
	AGENT_ZERO_EXT = 0x2a, /* the same */
	AGENT_REF8 = 0x17,
	AGENT_REF16 = 0x18,
	AGENT_REF32 = 0x19,
	AGENT_REF64 = 0x1a,

	/* The operand of a jump is an offset from the start of the program, in two bytes. */
	AGENT_IF_GOTO = 0x20, /* pops its condition */
	AGENT_GOTO = 0x21,
	AGENT_END = 0x27,

	/* Constants are not sign-extended. A register's or variable's number takes two bytes. */
	AGENT_CONST8 = 0x22,
	AGENT_CONST16 = 0x23,
	AGENT_CONST32 = 0x24,
	AGENT_CONST64 = 0x25,
	AGENT_REG = 0x26,
	AGENT_GETV = 0x2c,
	AGENT_SETV = 0x2d, /* leaves the value on the stack */

	AGENT_DUP = 0x28,
	AGENT_POP = 0x29,
	AGENT_SWAP = 0x2b,
	AGENT_PICK = 0x32, /* operand: the depth of the word to copy, in one byte */
	AGENT_ROT = 0x33,  /* puts the top word under the next two */

	AGENT_TRACE = 0x0c,	  /* pops a size and an address */
	AGENT_TRACENZ = 0x2f,	  /* the same, but stops after a NUL */
	AGENT_TRACE_QUICK = 0x0d, /* operand: the size, in one byte; leaves the address */
	AGENT_TRACE16 = 0x30,	  /* the same, in two bytes */
	AGENT_TRACEV = 0x2e,	  /* leaves the stack alone, as GDB's compiler expects */

	/*
	 * Operands: the argument count in one byte, the format's size in two, and the format as the
	 * user typed it, with a NUL. Pops a function, a channel, and the arguments from the first
	 * on.
	 */
	AGENT_PRINTF = 0x34,
};
