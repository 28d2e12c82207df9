/*
 * NT_PRSTATUS. The kernel picks the layout by the thread's code segment, whatever the tracer is, so
 * <sys/user.h> gives only one of the two that we meet.
 */
#pragma once

#include <stdint.h>

struct x86_general_64 {
	uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	uint64_t orig_rax, rip, cs, eflags, rsp, ss, fs_base, gs_base, ds, es, fs, gs;
};

struct x86_general_32 {
	uint32_t ebx, ecx, edx, esi, edi, ebp, eax, ds, es, fs, gs;
	uint32_t orig_eax, eip, cs, eflags, esp, ss;
};
