/* How DWARF numbers a CPU's registers, and where its functions leave their results. */
#pragma once

#include <stddef.h>

enum {
	ABI_NO_REGISTER = -1
};

struct abi_register {
	int dwarf;
	unsigned remote;	 /* its number in packets and agent expressions */
	const char *name;	 /* GDB's */
	const char *kernel_name; /* in uprobe_events; NULL if it cannot be read there */
};

/* Registers go by their DWARF numbers. */
struct abi {
	const char *cpu;  /* for cpu_find() */
	unsigned machine; /* EM_X86_64 and the like */
	unsigned word_size;

	const struct abi_register *registers;
	size_t register_count;
	int sp;
	int link;		 /* holds the return address; with none, that is on the stack */
	int result, result_high; /* the second holds the top half of a two-word integer */
	int float_result;	 /* none if it does not hold the value's own bits */
	int thread_pointer;	 /* with the program's thread-locals just below; or none */

	unsigned code_address_bits; /* those above may hold a signature */
	unsigned got_relocation;    /* the type that puts a variable's address in the GOT */
};

/* Each gives NULL if there is none. */
const struct abi *abi_find(unsigned machine, unsigned word_size);
const struct abi_register *abi_register(const struct abi *abi, int dwarf);
const struct abi_register *abi_register_named(const struct abi *abi, const char *name);

/* From the stack pointer to the frame address, as a function begins and as it ends. */
static inline unsigned abi_bare_frame_size(const struct abi *abi)
{
	return abi->link == ABI_NO_REGISTER ? abi->word_size : 0;
}
