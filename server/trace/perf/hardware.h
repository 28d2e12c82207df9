/* The recorder that has the CPU trace, as BTS or Intel PT. See doc/hardware.md. */
#pragma once

#include "server/trace/recorder.h"

extern const struct recorder_type hardware_recorder;
