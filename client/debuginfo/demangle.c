#include "client/debuginfo/demangle.h"

#include <string.h>

/* From the Itanium C++ ABI. libstdc++ declares it in a header that C cannot read. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

char *demangle(const char *symbol)
{
	int status;

	/* It would also take a C function called `f` for the type float. */
	return strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
}
