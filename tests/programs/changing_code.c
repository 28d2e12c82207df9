/*
 * Code that changes after it has run. Only operands change, so a client that decodes from the final
 * memory still finds the instructions that ran.
 */
#include <dlfcn.h>
#include <sys/mman.h>

#include "tests/programs/cases.h"

enum {
	PAGE = 4096,
	RW = PROT_READ | PROT_WRITE,
	RX = PROT_READ | PROT_EXEC
};

typedef long (*function)(void);

/* At fixed addresses, so that every run has the same history. */
static unsigned char *map(int index, int protection, int fd)
{
	void *page = mmap((char *)0x20000000 + index * PAGE, PAGE, protection,
			  MAP_FIXED | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), fd, 0);

	REQUIRE(page != MAP_FAILED);
	return page;
}

/* mov $value, %eax; ret */
static OPAQUE void emit(unsigned char *code, unsigned char value)
{
	const unsigned char bytes[] = { 0xb8, value, 0, 0, 0, 0xc3 };

	memcpy(code, bytes, sizeof(bytes));
}

static long write_xor_execute(void)
{
	unsigned char *code = map(0, RW, -1);
	long digits = 0;

	for (unsigned char i = 1; i <= 3; i++) {
		mprotect(code, PAGE, RW);
		emit(code, i);
		mprotect(code, PAGE, RX);
		digits = digits * 10 + ((function)code)();
	}
	return digits;
}

static long rewrite_and_run(unsigned char *writable, const unsigned char *executable)
{
	long digits = 0;

	for (unsigned char i = 1; i <= 3; i++) {
		emit(writable, i);
		digits = digits * 10 + ((function)executable)();
	}
	return digits;
}

static long writable_code(void)
{
	unsigned char *code = map(0, RW | RX, -1);

	return rewrite_and_run(code, code);
}

static long doubly_mapped(void)
{
	int fd = memfd_create("code", 0);

	REQUIRE(ftruncate(fd, PAGE) == 0);
	return rewrite_and_run(map(0, RW, fd), map(1, RX, fd));
}

static long made_writable_later(void)
{
	unsigned char *code = map(0, RW, -1);
	long first;

	emit(code, 9);
	mprotect(code, PAGE, RX);
	first = ((function)code)();
	mprotect(code, PAGE, RW | RX);
	return first * 1000 + rewrite_and_run(code, code);
}

static long moved_over(void)
{
	unsigned char *code = map(0, RW, -1), *other = map(2, RW, -1);
	long first;

	emit(code, 1);
	emit(other, 2);
	mprotect(code, PAGE, RX);
	mprotect(other, PAGE, RX);
	first = ((function)code)();
	REQUIRE(mremap(other, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
	return first * 10 + ((function)code)();
}

static long same_block(void)
{
	/* incb 1(%rip), which is the operand of the mov that follows it */
	static const unsigned char increment[] = { 0xfe, 0x05, 1, 0, 0, 0 };
	unsigned char *code = map(0, RW | RX, -1);
	long digits = 0;

	memcpy(code, increment, sizeof(increment));
	emit(code + sizeof(increment), 0);
	for (int i = 0; i < 3; i++)
		digits = digits * 10 + ((function)code)();
	return digits;
}

/* Takes two libraries. The second lands where the first was. */
static long reloaded_library(void)
{
	void *first = dlopen(arguments[0], RTLD_NOW);
	function answer = (function)dlsym(first, "answer");
	long digit = answer();

	dlclose(first);
	REQUIRE((function)dlsym(dlopen(arguments[1], RTLD_NOW), "answer") == answer);
	return digit * 10 + answer();
}

RUN_CASES(CASE(write_xor_execute), CASE(writable_code), CASE(doubly_mapped),
	  CASE(made_writable_later), CASE(moved_over), CASE(same_block), CASE(reloaded_library))
