/* Eight instructions, laid out as in the program behind the hardware trace hello-user.pt. */
	.globl _start
	.type _start, @function
_start:
	mov $39, %eax /* getpid */
	mov $0, %edi
	movabs $0, %rsi
	mov $0, %edx
	syscall
	mov $60, %eax /* exit */
	mov $0, %edi
	syscall
	.size _start, . - _start
