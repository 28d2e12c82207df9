/* Scanning binary data. */
#pragma once

#include "protocol/scanner.h"

/* Little-endian numbers, of `size` bytes or in LEB128. */
bool scan_fixed(struct scanner *bytes, size_t size, uint64_t *value);
bool scan_uleb(struct scanner *bytes, uint64_t *value);

/* Takes the next `size` bytes. */
bool scan_part(struct scanner *bytes, uint64_t size, struct scanner *part);
