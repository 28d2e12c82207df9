/* A line can begin at several addresses, of which one run of the line passes more than one. */
#pragma once

#include "client/probe/site.h"

/* Makes those SITE_REPEAT that would only tell of the same run again. `sites` is in order. */
void repeats_mark(const struct binary *binary, site_list *sites);
