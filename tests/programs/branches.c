/* Instructions that compilers seldom emit. */
#include "tests/programs/cases.h"

ASSEMBLY(loops, "mov $5, %ecx; 1: add %rcx, %rax; loop 1b;"
		"mov $9, %ecx; 2: inc %rax; cmp $19, %rax; loopne 2b;"
		"mov $3, %ecx; 3: cmp %rax, %rax; loope 3b;"
		"mov $4, %ecx; 4: loop 4b");
ASSEMBLY(jump_if_rcx_zero, "xor %ecx, %ecx; jrcxz 1f; inc %rax;"
			   "1: bts $32, %rcx; jrcxz 2f; add $2, %rax;"
			   "2: jecxz 3f; add $4, %rax; 3:");
ASSEMBLY(return_and_pop, "push $3; push $4; call 1f; jmp 2f;"
			 "1: mov 8(%rsp), %rax; add 16(%rsp), %rax; ret $16; 2:");
ASSEMBLY(push_and_return, "lea 1f(%rip), %rcx; push %rcx; ret; ud2; 1: inc %rax");
ASSEMBLY(call_next, "call 1f; 1: pop %rax; lea 1b(%rip), %rcx; sub %rcx, %rax");
ASSEMBLY(edited_return, "call 1f; ud2; jmp 2f; 1: addq $2, (%rsp); ret; 2: inc %rax");
/* The operand of the mov is `inc %eax; nop; nop`. */
ASSEMBLY(into_an_instruction, "mov $2, %edx; 1: mov $0x9090c0ff, %ecx; dec %edx; jnz 1b + 1");
/* Taken or not, these arrive at the same place. */
ASSEMBLY(branch_to_next, "jz 1f; 1: jnz 2f; 2: jmp 3f; 3: jnz 4f; jz 4f; 4: inc %rax");
ASSEMBLY(through_the_stack, "lea 1f(%rip), %r11; mov %r11, -8(%rsp); call *-8(%rsp);"
			    "lea 2f(%rip), %r11; jmp *%r11; 1: inc %rax; ret; 2:");
ASSEMBLY(prefixed, "bnd call 1f; lea 2f(%rip), %rcx; notrack jmp *%rcx; 1: rep ret; 2: inc %rax");
ASSEMBLY(repeats, "lea -64(%rsp), %rdi; mov $7, %al; mov $40, %ecx; rep stosb; rep stosb;"
		  "movzbl -30(%rsp), %eax");

/* Each reads its target from `target`, which the last takes for its stack. */
void *target[2];
ASSEMBLY(watched_targets, "lea 1f(%rip), %rcx; mov %rcx, target(%rip); call *target(%rip);"
			  "lea 2f(%rip), %rcx; mov %rcx, target(%rip); mov %rsp, %rdx;"
			  "lea target(%rip), %rsp; ret $8; 1: ret; 2: mov %rdx, %rsp");

RUN_CASES(CASE(watched_targets), CASE(loops), CASE(jump_if_rcx_zero), CASE(return_and_pop),
	  CASE(push_and_return), CASE(call_next), CASE(edited_return), CASE(into_an_instruction),
	  CASE(branch_to_next), CASE(through_the_stack), CASE(prefixed), CASE(repeats))
