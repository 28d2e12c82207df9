/* Each case dies at the instruction that bears its name and "_culprit". */
#include "tests/programs/cases.h"

ASSEMBLY(null_call, "null_call_culprit: call *%rax");
ASSEMBLY(null_store, "inc %ecx; null_store_culprit: mov %ecx, (%rax)");
ASSEMBLY(return_to_nowhere, "movq $0x41414141, (%rsp); return_to_nowhere_culprit: ret");
/* No address looks like this, so the `ret` itself faults. */
ASSEMBLY(return_to_text, "movabs $0x4141414141414141, %rax; mov %rax, (%rsp);"
			 "return_to_text_culprit: ret");
ASSEMBLY(jump_to_data, "lea -64(%rsp), %rax; movb $0xc3, (%rax); jump_to_data_culprit: jmp *%rax");
ASSEMBLY(division, "xor %edx, %edx; division_culprit: div %eax");
ASSEMBLY(undecodable, "inc %eax; undecodable_culprit: .byte 0x06");

RUN_CASES(CASE(null_call), CASE(null_store), CASE(return_to_nowhere), CASE(return_to_text),
	  CASE(jump_to_data), CASE(division), CASE(undecodable))
