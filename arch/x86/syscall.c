#include "arch/x86/syscall.h"

#include <errno.h>
#include <sys/syscall.h>

#include "arch/x86/general.h"

/* Results that only a tracer sees. The kernel does not export them. */
enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR = 513,
	ERESTARTNOHAND = 514,
	ERESTART_RESTARTBLOCK = 516,
};

/* i386 reaches the semaphore calls through one system call. */
enum {
	I386_IPC = 117,
	IPC_SEMOP = 1,
	IPC_SEMTIMEDOP = 4,
};

/* Calls that fail with EINTR after a mere stop, having done nothing; see signal(7). */
static const struct {
	int number_64, number_32; /* negative where there is none */
} interruptible[] = {
	{ 232, 256 }, /* epoll_wait */
	{ 281, 319 }, /* epoll_pwait */
	{ 441, 441 }, /* epoll_pwait2 */
	{ 128, 177 }, /* rt_sigtimedwait */
	{ -1, 421 },  /* rt_sigtimedwait_time64 */
	{ 65, -1 },   /* semop */
	{ 220, 420 }, /* semtimedop */
	{ 208, 247 }, /* io_getevents */
};

static bool is_interruptible(int number, bool is_64bit)
{
	for (size_t i = 0; number >= 0 && i < COUNT_OF(interruptible); i++) {
		if (number == (is_64bit ? interruptible[i].number_64 : interruptible[i].number_32))
			return true;
	}
	return false;
}

static bool will_restart(int number, long result)
{
	return number >= 0 && (result == -ERESTARTSYS || result == -ERESTARTNOINTR ||
			       result == -ERESTARTNOHAND || result == -ERESTART_RESTARTBLOCK);
}

void x86_get_syscall_64(const void *general, struct syscall_call *call)
{
	const struct x86_general_64 *r = general;

	*call = (struct syscall_call){ (int32_t)r->orig_rax,
				       { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 } };
}

long x86_get_syscall_result_64(const void *general)
{
	return (long)((const struct x86_general_64 *)general)->rax;
}

bool x86_will_restart_syscall_64(const void *general)
{
	const struct x86_general_64 *r = general;

	return will_restart((int32_t)r->orig_rax, (long)r->rax);
}

void x86_cancel_restart_64(void *general)
{
	((struct x86_general_64 *)general)->orig_rax = UINT64_MAX;
}

bool x86_undo_interruption_64(void *general)
{
	struct x86_general_64 *r = general;

	if ((int64_t)r->rax != -EINTR || !is_interruptible((int32_t)r->orig_rax, true))
		return false;
	r->rax = (uint64_t)-ERESTARTNOHAND;
	return true;
}

void x86_set_syscall_64(void *general, addr_t pc, const struct syscall_call *call)
{
	struct x86_general_64 *r = general;
	uint64_t *arguments[] = { &r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9 };

	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		*arguments[i] = call->arguments[i];
	r->rip = pc;
	r->rax = call->number;
	x86_cancel_restart_64(general);
}

void x86_get_syscall_32(const void *general, struct syscall_call *call)
{
	const struct x86_general_32 *r = general;

	*call = (struct syscall_call){ (int32_t)r->orig_eax,
				       { r->ebx, r->ecx, r->edx, r->esi, r->edi, r->ebp } };
}

long x86_get_syscall_result_32(const void *general)
{
	return (int32_t)((const struct x86_general_32 *)general)->eax;
}

bool x86_will_restart_syscall_32(const void *general)
{
	const struct x86_general_32 *r = general;

	return will_restart((int32_t)r->orig_eax, (int32_t)r->eax);
}

void x86_cancel_restart_32(void *general)
{
	((struct x86_general_32 *)general)->orig_eax = UINT32_MAX;
}

bool x86_undo_interruption_32(void *general)
{
	struct x86_general_32 *r = general;
	uint16_t operation = r->ebx;
	bool waits_for_semaphore =
		r->orig_eax == I386_IPC && (operation == IPC_SEMOP || operation == IPC_SEMTIMEDOP);

	if ((int32_t)r->eax != -EINTR ||
	    !(waits_for_semaphore || is_interruptible((int32_t)r->orig_eax, false)))
		return false;
	r->eax = (uint32_t)-ERESTARTNOHAND;
	return true;
}

void x86_set_syscall_32(void *general, addr_t pc, const struct syscall_call *call)
{
	struct x86_general_32 *r = general;
	uint32_t *arguments[] = { &r->ebx, &r->ecx, &r->edx, &r->esi, &r->edi, &r->ebp };

	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		*arguments[i] = call->arguments[i];
	r->eip = pc;
	r->eax = call->number;
	x86_cancel_restart_32(general);
}

long x86_syscall_number_32(long number)
{
	static const long pairs[][2] = {
		{ SYS_exit, 1 },       { SYS_execve, 11 },	   { SYS_kill, 37 },
		{ SYS_munmap, 91 },    { SYS_mprotect, 125 },	   { SYS_mremap, 163 },
		{ SYS_mmap, 192 },     { SYS_exit_group, 252 },	   { SYS_tgkill, 270 },
		{ SYS_execveat, 358 }, { SYS_pkey_mprotect, 380 },
	};

	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		if (pairs[i][0] == number)
			return pairs[i][1];
	return -1;
}
