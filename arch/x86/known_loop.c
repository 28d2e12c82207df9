#include "arch/cpu.h"

extern const char x86_loop_jump[] __attribute__((visibility("hidden")));
extern const char x86_loop_target[] __attribute__((visibility("hidden")));

/* Only its address is taken, so the labels are emitted once. The text suits 32 and 64 bits. */
static void run(unsigned turns)
{
	__asm__ volatile(".globl x86_loop_jump, x86_loop_target;"
			 "x86_loop_jump: notrack jmp *%1; ud2;"
			 "x86_loop_target: dec %0; jnz x86_loop_jump"
			 : "+&r"(turns)
			 : "r"(x86_loop_target)
			 : "cc");
}

struct known_loop cpu_known_loop(void)
{
	return (struct known_loop){ run, (uintptr_t)x86_loop_jump, (uintptr_t)x86_loop_target };
}
