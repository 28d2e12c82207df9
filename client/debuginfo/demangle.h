#pragma once

/* The source's spelling of a C++ symbol, which the caller frees. NULL for any other symbol. */
char *demangle(const char *symbol);
