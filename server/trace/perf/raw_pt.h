/*
 * Intel PT packets, as far as their lengths and addresses go. A static stub has no libipt, and the
 * hardware is the one recorder that it has.
 */
#pragma once

#include "base/buffer.h"
#include "base/ranges.h"

/* How many indirect branches in the stream go to `target`. */
unsigned raw_pt_count_jumps(const struct buffer *stream, addr_t target);

/*
 * Cuts out what ran in `ranges`: from each entry into one up to the next sync point outside them.
 * The flow leads to CHANGED_CODE_ADDRESS instead, where a decoder shows a gap.
 */
void raw_pt_cut(struct buffer *stream, const range_list *ranges);
