/* The parts of target.xml that are alike on every CPU. */
#pragma once

#include "arch/arch.h"

enum {
	FLAG_BITS = 32
};

/* `architecture` is as GDB's `set architecture` names it. */
void description_begin(struct buffer *xml, const char *architecture);
void description_end(struct buffer *xml);

/* A type for a register of flags. `bits` has the name of each, or NULL. */
void description_add_flags(struct buffer *xml, const char *id, const char *const bits[FLAG_BITS]);

void description_add_register(struct buffer *xml, const struct register_info *info,
			      const char *type, const char *group);
