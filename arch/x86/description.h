/* target.xml for x86. The names of features, types and fields are those that clients look for. */
#pragma once

#include "arch/arch.h"

/* As `describe` in struct arch. */
void x86_describe(const struct arch *arch, bool full, struct buffer *xml);
