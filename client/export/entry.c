#include "client/export/entry.h"

enum {
	DEEPEST_INDENT = 40 /* so that runaway recursion takes no more room than other calls */
};

static const struct {
	const char *word, *label;
} call_kinds[] = {
	[CALL_PLAIN] = { "call", "" },
	[CALL_TAIL] = { "tail", " [tail call]" },
	[CALL_INLINED] = { "inlined", " [inlined]" },
	[CALL_SIGNAL] = { "signal", " [signal handler]" },
	[CALL_RUNNING] = { "running", " [already running]" },
	[CALL_RESUMED] = { "resumed", " [resumed]" },
};

const char *call_kind_word(enum call_kind kind)
{
	return call_kinds[kind].word;
}

static void add_seconds(struct output *output)
{
	output_add_fraction(output, output->label.time / 1000, 1000000);
}

void entry_begin(struct output *output, const char *type, pid_t tid)
{
	if (!output->is_json) {
		if (output->label.has_time) {
			add_seconds(output);
			buffer_printf(&output->pending, " %7d  ", tid);
		}
		return;
	}
	output_add(output, "{\"type\":\"");
	output_add(output, type);
	output_add(output, "\",\"tid\":");
	output_add_decimal(output, (uint32_t)tid);
	if (output->label.pid) {
		output_add(output, ",\"pid\":");
		output_add_decimal(output, (uint32_t)output->label.pid);
	}
	if (output->label.has_time) {
		output_add(output, ",\"time\":");
		add_seconds(output);
	}
}

static bool end_object(struct output *output)
{
	output_add(output, "}");
	return output_end_line(output);
}

static inline void add_key(struct output *output, const char *key)
{
	output_add(output, ",\"");
	output_add(output, key);
	output_add(output, "\":");
}

static void add_name_member(struct output *output, const char *key, const char *name)
{
	add_key(output, key);
	if (name)
		output_add_name(output, name);
	else
		output_add(output, "null");
}

static void add_number_member(struct output *output, const char *key, uint64_t number)
{
	add_key(output, key);
	output_add_decimal(output, number);
}

static void add_source_members(struct output *output, const char *file_key, const char *line_key,
			       struct source_line line)
{
	add_name_member(output, file_key, line.file);
	add_key(output, line_key);
	if (line.file)
		output_add_decimal(output, line.number);
	else
		output_add(output, "null");
}

void entry_add_place_members(struct output *output, const char *title, const struct place *place)
{
	output_add(output, ",\"address\":\"");
	output_add_hex(output, place->address);
	output_add(output, "\"");
	add_name_member(output, "function", title);
	add_name_member(output, "module", place->module);
	add_source_members(output, "file", "line", place->source.line);
}

void entry_indent(struct output *output, size_t depth)
{
	size_t width = 2 * MIN(depth, DEEPEST_INDENT);
	char *room = buffer_reserve(&output->pending, width + 1);

	if (room) {
		memset(room, ' ', width);
		output->pending.size += width;
	}
	if (depth > DEEPEST_INDENT) {
		output_add(output, "[depth ");
		output_add_decimal(output, depth);
		output_add(output, "] ");
	}
}

void entry_add_function(struct output *output, const char *title, const struct place *place)
{
	output_set_colour(output, COLOUR_NAME);
	if (title)
		output_add_title(output, title);
	else
		output_add_hex(output, place->address);
	output_set_colour(output, COLOUR_DETAIL);
	/* A function with no name of its own is called after its module already. */
	if (!place->source.line.file && place->module &&
	    !(place->symbol && place->symbol->kind == SYMBOL_UNNAMED)) {
		output_add(output, " in ");
		output_add_name(output, place->module);
	}
}

void entry_add_source(struct output *output, const char *prefix, struct source_line line)
{
	if (!line.file)
		return;
	output_add(output, prefix);
	output_add_name(output, basename(line.file));
	output_add(output, ":");
	output_add_decimal(output, line.number);
}

bool entry_call(struct output *output, pid_t tid, const struct call *call)
{
	entry_begin(output, "call", tid);
	if (output->is_json) {
		add_number_member(output, "depth", call->depth);
		add_name_member(output, "kind", call_kinds[call->kind].word);
		entry_add_place_members(output, call_title(call), &call->place);
		add_source_members(output, "from_file", "from_line", call->from);
		return end_object(output);
	}
	entry_indent(output, call->depth);
	entry_add_function(output, call_title(call), &call->place);
	entry_add_source(output, " at ", call->place.source.line);
	entry_add_source(output, " from ", call->from);
	output_add(output, call_kinds[call->kind].label);
	return output_end_line(output);
}

bool entry_line(struct output *output, pid_t tid, const struct place *place)
{
	entry_begin(output, "line", tid);
	if (output->is_json) {
		entry_add_place_members(output, place_title(place), place);
		return end_object(output);
	}
	entry_add_source(output, "", place->source.line);
	output_add(output, place->source.line.file ? "  " : "");
	entry_add_function(output, place_title(place), place);
	return output_end_line(output);
}

static void add_instruction(struct output *output, const struct place *place, const char *assembly)
{
	const char *title = place->symbol ? symbol_title(place->symbol) : NULL;

	if (output->is_json) {
		entry_add_place_members(output, title, place);
		add_number_member(output, "offset", place->offset);
		add_key(output, "text");
		output_add_text(output, assembly);
		return;
	}
	output_set_colour(output, COLOUR_DETAIL);
	output_add_hex(output, place->address);
	if (place->module) {
		output_add(output, " <");
		output_add_name(output, title ?: place->module);
		output_add(output, "+");
		output_add_decimal(output, place->offset);
		output_add(output, ">");
	}
	output_set_colour(output, COLOUR_NONE);
	output_add(output, "  ");
	output_add(output, assembly);
}

static void add_disassembled(struct output *output, const struct cpu *cpu,
			     const struct block *block, unsigned index)
{
	struct place place = block_place(block, index);
	struct buffer assembly = { 0 };
	bool is_known = cpu->disassemble(block->bytes + block->insns[index].offset,
					 block_address_after(block, index) - place.address,
					 place.address, &assembly);

	add_instruction(output, &place, is_known ? buffer_string(&assembly) : "(bad)");
	buffer_free(&assembly);
}

bool entry_instruction(struct output *output, pid_t tid, const struct cpu *cpu,
		       const struct block *block, unsigned index)
{
	uint64_t key = block->number + index;

	entry_begin(output, "instruction", tid);
	if (!text_cache_append(&output->instructions, key, &output->pending)) {
		size_t start = output->pending.size;

		add_disassembled(output, cpu, block, index);
		text_cache_store(&output->instructions, key, &output->pending, start);
	}
	return output->is_json ? end_object(output) : output_end_line(output);
}

bool entry_break(struct output *output, pid_t tid, const struct history_break *cause)
{
	bool is_gap = cause->kind == BREAK_GAP;

	entry_begin(output, is_gap ? "gap" : "exec", tid);
	if (output->is_json) {
		add_key(output, is_gap ? "reason" : "program");
		output_add_text(output, cause->text);
		if (is_gap) {
			add_name_member(output, "trace", cause->trace);
			add_number_member(output, "offset", cause->offset);
		}
		return end_object(output);
	}
	output_set_colour(output, is_gap ? COLOUR_ALARM : COLOUR_NAME);
	output_add(output, is_gap ? "[gap: " : "[exec ");
	output_add_text(output, cause->text);
	if (cause->trace) {
		output_add(output, "; at offset ");
		output_add_hex(output, cause->offset);
		output_add(output, " of ");
		output_add_name(output, cause->trace);
	}
	output_add(output, "]");
	return output_end_line(output);
}
