#include "arch/x86/siginfo.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>

enum {
	HEADER_SIZE = 12, /* si_signo, si_errno and si_code */
	WORD_SIZE = 4,
	TRAP_CODE_PERF = 6,
};

/*
 * In the narrow form the members are 32-bit words that follow the header without gaps. These lists
 * say where each is in the wide form, and end with a zero.
 */
static const uint8_t sender[] = { 16, 20, 0 };		  /* pid, uid */
static const uint8_t queued[] = { 16, 20, 24, 0 };	  /* pid, uid or timer, overrun; value */
static const uint8_t child[] = { 16, 20, 24, 32, 40, 0 }; /* pid, uid, status, utime, stime */
static const uint8_t polled[] = { 16, 24, 0 };		  /* band, fd */
static const uint8_t fault[] = { 16, 24, 32, 40, 0 };	  /* addr, lsb, pkey or lower, upper */
static const uint8_t perf[] = { 16, 24, 32, 36, 0 };	  /* addr, data, type, flags */
static const uint8_t filtered[] = { 16, 24, 28, 0 };	  /* call_addr, syscall, arch */

static const uint8_t *kernel_signal_members(int signal, int code)
{
	switch (signal) {
	case SIGTRAP:
		return code == TRAP_CODE_PERF ? perf : fault;
	case SIGBUS:
	case SIGFPE:
	case SIGILL:
	case SIGSEGV:
		return fault;
	case SIGCHLD:
		return child;
	case SIGSYS:
		return filtered;
	default: /* F_SETSIG lets any signal stand in for SIGIO */
		return code <= POLL_HUP ? polled : sender;
	}
}

static const uint8_t *members_of(const void *either)
{
	siginfo_t header;

	memcpy(&header, either, HEADER_SIZE);
	if (header.si_code > SI_USER && header.si_code < SI_KERNEL)
		return kernel_signal_members(header.si_signo, header.si_code);
	if (header.si_code == SI_SIGIO)
		return polled;
	return header.si_code < 0 ? queued : sender;
}

static const uint8_t *start_conversion(void *to, const void *from)
{
	memset(to, 0, sizeof(siginfo_t));
	memcpy(to, from, HEADER_SIZE);
	return members_of(from);
}

void x86_narrow_siginfo(void *narrow, const void *wide)
{
	const uint8_t *members = start_conversion(narrow, wide);

	for (size_t i = 0; members[i]; i++)
		memcpy((char *)narrow + HEADER_SIZE + i * WORD_SIZE,
		       (const char *)wide + members[i], WORD_SIZE);
}

void x86_widen_siginfo(void *wide, const void *narrow)
{
	const uint8_t *members = start_conversion(wide, narrow);

	for (size_t i = 0; members[i]; i++)
		memcpy((char *)wide + members[i],
		       (const char *)narrow + HEADER_SIZE + i * WORD_SIZE, WORD_SIZE);
}
