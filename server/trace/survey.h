/* `tracestub --check`: what this machine can record, found by trying each recorder for real. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the report. Fails if, with `choice` as the recorder, no format could be recorded. */
int survey_machine(const char *choice, struct buffer *report, struct error *error);
