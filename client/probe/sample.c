#include "client/probe/sample.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "agent/agent.h"
#include "client/debuginfo/bytes.h"
#include "client/recording/hit.h"
#include "protocol/codec.h"
#include "protocol/traceframe.h"

enum {
	LONG_ACTION = 100 /* bytes; what is added to an action leaves words on its stack */
};

static void flush_action(struct buffer *out, struct term *action)
{
	if (action->code.size == 0 && !action->code.failed)
		return;
	term_apply(action, AGENT_END);
	term_encode(action, out);
	buffer_add_char(out, '\n');
	term_free(action);
}

/*
 * An action ends at a bad pointer, which must cost no other value. One that cannot end early is
 * kept for the next value to join, as the stub runs fewer actions faster.
 */
static void end_value(struct buffer *out, struct term *action)
{
	struct agent_program program = { (uint8_t *)action->code.data, action->code.size };
	bool is_closed = action->code.size > LONG_ACTION;

	for (struct agent_insn insn = { 0 }; agent_decode(&program, insn.next, &insn);)
		is_closed |=
			(insn.op >= AGENT_REF8 && insn.op <= AGENT_REF64) || insn.op == AGENT_END;
	if (is_closed)
		flush_action(out, action);
}

static void keep(struct term *term, unsigned variable)
{
	term_emit(term, AGENT_SETV, 2, variable);
	term_emit(term, AGENT_TRACEV, 2, variable);
}

void sample_return_address(struct term *term, const struct abi *abi)
{
	term_register(term, abi_register(abi, abi->link == ABI_NO_REGISTER ? abi->sp : abi->link));
	if (abi->link == ABI_NO_REGISTER)
		term_load(term, abi->word_size, abi);
	term_extract(term, 0, abi->code_address_bits, false);
}

/* The frame address tells one call of a function from the others in its thread. */
static void add_identity(struct buffer *out, struct term *action, const struct sample_plan *plan)
{
	const struct site *site = &plan->point->site;
	const struct abi *abi = plan->binary->abi;
	struct term frame = { 0 };

	term_emit(action, AGENT_TRACEV, 2, VARIABLE_TID);
	term_emit(action, AGENT_TRACEV, 2, VARIABLE_POSITION);
	if (site->role == SITE_HIT && !site->needs_gate)
		return;
	if (site_is_exit(site) || site->address == site->function.entry) {
		term_register(&frame, abi_register(abi, abi->sp));
		term_add(&frame, plan->is_landing ? 0 : abi_bare_frame_size(abi));
	} else if (!expression_frame_address(plan->binary, site->address, &frame)) {
		term_free(&frame);
		return;
	}
	term_append(action, &frame);
	term_free(&frame);
	keep(action, VARIABLE_FRAME);
	if (site->role == SITE_TAIL_CALL && !plan->is_landing) {
		sample_return_address(action, abi);
		keep(action, VARIABLE_RETURN_ADDRESS);
	}
	end_value(out, action);
}

static void add_operands(struct buffer *out, struct term *action, const struct filter *filter)
{
	array_for_each(operand, &filter->operands) {
		term_append(action, &operand->term);
		term_constant(action, operand->number);
		keep(action, VARIABLE_OPERAND);
		term_apply(action, AGENT_POP);
		keep(action, VARIABLE_OPERAND);
		end_value(out, action);
	}
}

static uint64_t limit_of(const struct fetch *fetch)
{
	uint64_t most = fetch->format == FORMAT_STRING ? FETCH_MAX_STRING : FETCH_MAX_BYTES;

	return fetch->size ? MIN(fetch->size, most) : most;
}

static bool is_memory(const struct fetch *fetch)
{
	return fetch->format == FORMAT_STRING || fetch->format == FORMAT_BYTES;
}

static void add_fetches(struct buffer *out, struct term *action, const struct sample_plan *plan)
{
	const fetch_list *fetches = &plan->point->fetches;

	array_for_each(fetch, fetches) {
		if (fetch->state != FETCH_READY)
			continue;
		term_append(action, &fetch->term);
		if (is_memory(fetch))
			term_extract(action, 0, 8 * plan->binary->abi->word_size, false);
		keep(action, VARIABLE_FIRST_VALUE + (unsigned)(fetch - fetches->items));
		if (is_memory(fetch)) {
			term_constant(action, limit_of(fetch));
			term_apply(action,
				   fetch->format == FORMAT_STRING ? AGENT_TRACENZ : AGENT_TRACE);
		}
		end_value(out, action);
	}
}

void sample_add_actions(struct buffer *out, const struct sample_plan *plan)
{
	struct term action = { 0 };

	add_identity(out, &action, plan);
	if (plan->point->site.role != SITE_TAIL_CALL || plan->is_landing) {
		if (plan->point->tests_late)
			add_operands(out, &action, &plan->point->filter);
		add_fetches(out, &action, plan);
	}
	flush_action(out, &action);
}

/* Consumes the next block only if it is that variable. */
static bool scan_variable(struct scanner *blocks, unsigned variable, uint64_t *value)
{
	struct scanner rest = *blocks;
	struct traceframe_block block;

	if (!traceframe_scan_block(&rest, 0, &block) || block.kind != TRACEFRAME_VARIABLE ||
	    block.variable != variable)
		return false;
	*blocks = rest;
	*value = (uint64_t)block.value;
	return true;
}

static struct scanner scan_memory(struct scanner *blocks)
{
	struct scanner rest = *blocks;
	struct traceframe_block block;

	if (!traceframe_scan_block(&rest, 0, &block) || block.kind != TRACEFRAME_MEMORY)
		return scanner_of("");
	*blocks = rest;
	return block.data;
}

struct sample sample_scan(struct scanner blocks)
{
	struct sample sample = { 0 };
	uint64_t tid = 0, operand;

	scan_variable(&blocks, VARIABLE_TID, &tid);
	scan_variable(&blocks, VARIABLE_POSITION, &sample.position);
	scan_variable(&blocks, VARIABLE_FRAME, &sample.frame);
	scan_variable(&blocks, VARIABLE_RETURN_ADDRESS, &sample.return_address);
	sample.tid = (pid_t)tid;
	sample.operands = blocks;
	while (scan_variable(&blocks, VARIABLE_OPERAND, &operand))
		continue;
	sample.operands.end = blocks.next;
	sample.values = blocks;
	return sample;
}

static int get_operand(void *context, unsigned number, int64_t *value)
{
	const struct scanner *ends = context;
	uint64_t found;

	for (size_t end = 0; end < 2; end++)
		for (struct scanner rest = ends[end];
		     scan_variable(&rest, VARIABLE_OPERAND, &found) &&
		     scan_variable(&rest, VARIABLE_OPERAND, (uint64_t *)value);)
			if (found == number)
				return 0;
	return -ENOENT;
}

bool sample_passes(const struct probe_point *point, const struct sample *sample,
		   struct scanner earlier)
{
	const struct buffer *code = &point->filter.late_test.code;
	struct scanner ends[] = { sample->operands, earlier };
	struct error ignored;
	uint64_t result;

	return !point->tests_late ||
	       (agent_run(&(struct agent_program){ (uint8_t *)code->data, code->size },
			  &(struct agent_env){ ends, .get_variable = get_operand }, &result,
			  &ignored) == 0 &&
		result != 0);
}

/* With the fewest digits that read back as the same number. */
static void add_float(struct buffer *out, uint64_t bits, uint64_t size)
{
	union {
		uint64_t bits;
		double value;
	} wide = { bits };
	union {
		uint32_t bits;
		float value;
	} narrow = { (uint32_t)bits };
	bool is_narrow = size == sizeof(narrow);
	double value = is_narrow ? narrow.value : wide.value;
	char text[32];

	for (int digits = is_narrow ? __FLT_DIG__ : __DBL_DIG__; digits <= __DBL_DECIMAL_DIG__;
	     digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if ((is_narrow ? strtof(text, NULL) : strtod(text, NULL)) == value)
			break;
	}
	buffer_printf(out, "%c%s", isfinite(value) ? HIT_NUMBER : HIT_WORDS, text);
}

/* These two serve millions of hits, for which printf() would take most of the time. */
static void add_hex(struct buffer *out, uint64_t value)
{
	buffer_add(out, (char[]){ HIT_WORDS, '0', 'x' }, 3);
	hex_encode_number(out, value);
}

static void add_decimal(struct buffer *out, uint64_t value, bool is_negative)
{
	char text[sizeof("n-18446744073709551615")], *end = text + sizeof(text), *start = end;

	value = is_negative ? -value : value;
	do
		*--start = (char)('0' + value % 10);
	while ((value /= 10) > 0);
	if (is_negative)
		*--start = '-';
	*--start = HIT_NUMBER;
	buffer_add(out, start, (size_t)(end - start));
}

static bool add_string(struct buffer *out, const struct fetch *fetch, struct scanner bytes)
{
	size_t size = strnlen(bytes.next, scanner_left(&bytes));
	bool is_ended = size < scanner_left(&bytes);

	if (scan_end(&bytes))
		return false;
	buffer_add_char(out, HIT_STRING);
	buffer_add(out, bytes.next, size);
	if (!is_ended && size != fetch->size)
		buffer_add_string(out, "...");
	return true;
}

static bool add_bytes(struct buffer *out, const struct fetch *fetch, struct scanner bytes)
{
	if (scan_end(&bytes))
		return false;
	buffer_add_char(out, HIT_WORDS);
	for (const char *byte = bytes.next; byte < bytes.end; byte++)
		buffer_printf(out, "%c%02x", byte == bytes.next ? '{' : ' ', (unsigned char)*byte);
	buffer_add_string(out, scanner_left(&bytes) < fetch->size ? " ...}" : "}");
	return true;
}

static void add_number(struct buffer *out, enum value_format format, uint64_t size, uint64_t value)
{
	if (format == FORMAT_FLOAT)
		add_float(out, value, size);
	else if (format == FORMAT_HEX)
		add_hex(out, value);
	else
		add_decimal(out, value, format == FORMAT_SIGNED && (int64_t)value < 0);
}

void sample_add_memory(struct buffer *out, enum value_format format, struct scanner bytes)
{
	unsigned size = (unsigned)scanner_left(&bytes), spare = 64 - 8 * size;
	uint64_t value;

	if (format == FORMAT_BYTES || size > sizeof(value) || !scan_fixed(&bytes, size, &value))
		add_bytes(out, &(struct fetch){ .size = size }, bytes);
	else
		add_number(out, format, size,
			   format == FORMAT_SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare)
						   : value);
}

static bool add_read(struct buffer *out, const struct fetch *fetch, unsigned variable,
		     struct scanner *blocks)
{
	uint64_t value;

	if (!scan_variable(blocks, variable, &value))
		return false;
	if (is_memory(fetch))
		return (fetch->format == FORMAT_STRING ? add_string : add_bytes)(
			out, fetch, scan_memory(blocks));
	add_number(out, fetch->format, fetch->size, value);
	return true;
}

void sample_add_values(struct buffer *out, const struct probe_point *point,
		       const struct sample *sample, struct scanner earlier)
{
	static const char *const reasons[] = { [FETCH_READY] = "<unreadable>",
					       [FETCH_OPTIMISED_OUT] = "<optimised out>",
					       [FETCH_OUT_OF_REACH] = "<unavailable>",
					       [FETCH_ELSEWHERE] = "<unavailable>" };
	struct scanner blocks = sample->values;
	unsigned variable = VARIABLE_FIRST_VALUE;

	array_for_each(fetch, &point->fetches) {
		struct scanner known;

		scan_field(&earlier, '\0');
		known = scan_field(&earlier, '\0');
		buffer_add(out, fetch->name, strlen(fetch->name) + 1);
		if (fetch->state == FETCH_ELSEWHERE && !scan_end(&known))
			buffer_add(out, known.next, scanner_left(&known));
		else if (fetch->state != FETCH_READY || !add_read(out, fetch, variable, &blocks))
			buffer_printf(out, "%c%s", HIT_WORDS,
				      reasons[fetch->state == FETCH_READY &&
							      fetch->term.may_have_no_result
						      ? FETCH_OUT_OF_REACH
						      : fetch->state]);
		buffer_add_char(out, '\0');
		variable++;
	}
}
