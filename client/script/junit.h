/* JUnit's XML report, with a suite for each script. */
#pragma once

#include "client/script/script.h"

int junit_write(const char *path, const struct script *scripts, size_t count, struct error *error);
