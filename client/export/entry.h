/* The lines of a listing, each as text or as a JSON object. Each returns as output_end_line(). */
#pragma once

#include "client/decode/calls.h"
#include "client/export/output.h"

bool entry_call(struct output *output, pid_t tid, const struct call *call);
bool entry_line(struct output *output, pid_t tid, const struct place *place);
bool entry_instruction(struct output *output, pid_t tid, const struct cpu *cpu,
		       const struct block *block, unsigned index);
bool entry_break(struct output *output, pid_t tid, const struct history_break *cause);

/* Begins any entry: with the output's label, and in JSON by opening its object. */
void entry_begin(struct output *output, const char *type, pid_t tid);

/* The value of `kind` in JSON. */
const char *call_kind_word(enum call_kind kind);

/* Part of a JSON object. */
void entry_add_place_members(struct output *output, const char *title, const struct place *place);

/* Parts of a line of text. */
void entry_indent(struct output *output, size_t depth);
void entry_add_function(struct output *output, const char *title, const struct place *place);
void entry_add_source(struct output *output, const char *prefix, struct source_line line);
