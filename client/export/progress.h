/* One line on a terminal that says how long work is getting on. Short work shows nothing. */
#pragma once

#include "base/macros.h"

/* Cheap enough to call often. */
void progress_show(const char *format, ...) PRINTF_LIKE(1);

/* Wipes the line. The next work is timed afresh. */
void progress_end(void);
