/* A program or library that probes are compiled for. Addresses are those in its file. */
#pragma once

#include "client/cpu/abi.h"
#include "client/debuginfo/module.h"

struct binary {
	struct module *module;
	const struct abi *abi;
	addr_t bias;		   /* what compiled code adds to an address */
	bool is_program;	   /* and not a library */
	const char *source_folder; /* where to look for its sources first, or NULL */
	bool wants_no_advice;	   /* on what else it has, which is slow to find */
	Dwarf_CFI *unwind_table;
};

/* Borrows `module`. binary_close() may follow even a failure. */
int binary_open(struct binary *binary, struct module *module, struct error *error);
void binary_close(struct binary *binary);

/* What .eh_frame or .debug_frame says of `address`, for the caller to free. It may be NULL. */
Dwarf_Frame *binary_frame_at(const struct binary *binary, addr_t address);

/* Whether there is code at `address`, and where in the file. */
bool binary_code_offset(const struct binary *binary, addr_t address, uint64_t *offset);

/* Turns what DWARF gives for a thread-local variable into an offset from the thread pointer. */
bool binary_thread_local_offset(const struct binary *binary, uint64_t *offset);

/* Whether a symbol table has `name`, defined or not. */
bool binary_find_symbol(const struct binary *binary, const char *name, GElf_Sym *entry);
