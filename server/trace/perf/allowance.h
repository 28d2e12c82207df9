/* Shares out the locked memory that the kernel allows for rings, so that late threads get some. */
#pragma once

#include <stddef.h>

/* The largest ring to try for, of at most `wanted` bytes, when `threads` may want one in all. */
size_t allowance_fit(size_t wanted, size_t threads);

void allowance_take(size_t size);
void allowance_give_back(size_t size);
