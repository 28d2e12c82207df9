/* Tracepoint definitions, in the lines of qTfP. What the stub gives back must rebuild the same. */
#include "server/tracepoint/tracepoint.h"

#include "tests/fuzz/fuzz.h"

static bool define(tracepoint_table *table, struct scanner line)
{
	char kind = (char)fuzz_byte(&line);
	struct tracepoint *tracepoint;
	struct tracepoint_id id;
	struct error error;

	if (!tracepoint_scan_id(&line, &id) || !scan_char(&line, ':'))
		return false;
	if (kind == 'T')
		return tracepoint_create(table, id, line, &error) == 0;
	if (!(tracepoint = tracepoint_find(table, id)))
		return false;
	if (kind == 'Z')
		return tracepoint_add_source(tracepoint, line, &error) == 0;
	tracepoint->has_step_actions |= kind == 'S';
	return tracepoint_add_actions(tracepoint, line, &error) == 0;
}

/* False if some line was refused. */
static bool define_and_describe(struct scanner lines, struct buffer *description)
{
	tracepoint_table table = { 0 };
	bool took_all = true;

	while (!scan_end(&lines))
		took_all &= define(&table, scan_field(&lines, '\n'));
	array_for_each(tracepoint, &table)
		tracepoint_describe(*tracepoint, description);
	tracepoint_table_free(&table);
	return took_all;
}

FUZZ_TARGET(tracepoint)
{
	struct buffer first = { 0 }, second = { 0 };
	struct scanner description;

	define_and_describe(input, &first);
	description = scanner_over(buffer_string(&first), first.size);
	fuzz_check(define_and_describe(description, &second));
	fuzz_check(scan_equals(&description, buffer_string(&second)));
	buffer_free(&first);
	buffer_free(&second);
}
