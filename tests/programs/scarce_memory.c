/* Preloaded into the stub. While the file $SCARCE_MEMORY exists, one allocation in twenty fails. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

void *library_malloc(size_t size) __asm__("__libc_malloc");
void *library_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *library_realloc(void *old, size_t size) __asm__("__libc_realloc");

static bool fails(void)
{
	const char *flag = getenv("SCARCE_MEMORY");
	int saved = errno;
	bool result = flag && random() % 20 == 0 && access(flag, F_OK) == 0;

	errno = result ? ENOMEM : saved;
	return result;
}

void *malloc(size_t size)
{
	return fails() ? NULL : library_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails() ? NULL : library_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return fails() ? NULL : library_realloc(ptr, size);
}
