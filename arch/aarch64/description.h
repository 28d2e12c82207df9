/* target.xml for an AArch64 architecture. */
#pragma once

#include "arch/arch.h"

/* Always in full: every client of this CPU reads descriptions, and none says so. */
void aarch64_describe(const struct arch *arch, bool full, struct buffer *xml);
