/* Between the siginfo_t that a 64-bit stub gets and a 32-bit program's. Both are 128 bytes. */
#pragma once

void x86_narrow_siginfo(void *narrow, const void *wide);
void x86_widen_siginfo(void *wide, const void *narrow);
