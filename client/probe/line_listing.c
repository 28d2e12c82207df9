/* The source of a function or a file, with a number before each line that takes a probe. */
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "client/probe/answers.h"
#include "client/probe/place.h"
#include "client/probe/source_text.h"

/* The statements of one function of the source, or of one file, follow each other in order. */
struct entry {
	struct statement statement;
	char *path;
	unsigned base; /* the line that is called 0 */
};

typedef ARRAY(struct entry) entry_list;

static int compare_groups(const struct entry *left, const struct entry *right)
{
	return strcmp(left->path, right->path) ?: order_of(left->base, right->base);
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;

	return compare_groups(left, right)
		       ?: order_of(left->statement.line.number, right->statement.line.number);
}

static void add_source_line(struct buffer *out, struct scanner line)
{
	while (!scan_end(&line)) {
		const char *start = line.next;
		struct scanner field = scan_field(&line, '\t');

		text_add_printable(out, field.next, scanner_left(&field));
		if (line.next > start + scanner_left(&field))
			buffer_add_char(out, '\t');
	}
}

/* An optimised function has no code for its closing brace, which is on a line soon after. */
static unsigned end_of_function(const struct source_text *text, unsigned first,
				unsigned last_with_code)
{
	int depth = 0;

	for (unsigned number = first; number <= text->lines.count; number++) {
		struct scanner line = text->lines.items[number - 1];

		for (; !scan_end(&line); line.next++)
			depth += (*line.next == '{') - (*line.next == '}');
		if (depth <= 0 && number >= last_with_code)
			return number;
	}
	return last_with_code;
}

static void add_heading(struct buffer *out, const struct probe_spec *spec,
			const struct entry *entry, unsigned first)
{
	struct buffer heading = { 0 };

	buffer_printf(&heading, "<%s%s%s:%u>", spec->function ? entry->statement.owner.name : "",
		      spec->function ? "@" : "", entry->path, first - entry->base);
	text_add_printable(out, heading.data, heading.size);
	buffer_add_char(out, '\n');
	buffer_free(&heading);
}

/* Without the source, the numbers alone still say what can be probed. */
static int add_group(struct buffer *out, const struct question *question,
		     const struct probe_spec *spec, struct entry *entry, const struct entry *end,
		     struct error *error)
{
	unsigned base = entry->base, first = MAX(base + (unsigned)spec->line, 1);
	unsigned last = end[-1].statement.line.number;
	struct source_text text = { 0 };

	if (source_text_read(&text, &entry->statement.owner.die, entry->statement.line.file,
			     question->binary->source_folder, error) < 0)
		log_notice("%s", error->text);
	last = spec->function ? end_of_function(&text, MAX(base, 1), last)
			      : MAX(last, text.lines.count);
	if (first > last) {
		source_text_free(&text);
		return error_set(error, -EINVAL, "%s ends at line %u", spec->function ?: spec->file,
				 last - base);
	}
	add_heading(out, spec, entry, first);
	for (unsigned number = first; number <= MIN(last, base + (unsigned)spec->last_line);
	     number++) {
		bool has_text = number <= text.lines.count, takes_probe;

		while (entry < end && entry->statement.line.number < number)
			entry++;
		takes_probe =
			number == base || (entry < end && entry->statement.line.number == number);
		if (takes_probe)
			buffer_printf(out, "%7u  ", number - base);
		else if (has_text)
			buffer_printf(out, "%9s", "");
		if (has_text)
			add_source_line(out, text.lines.items[number - 1]);
		if (takes_probe || has_text)
			buffer_add_char(out, '\n');
	}
	source_text_free(&text);
	return 0;
}

static bool make_entries(const struct probe_spec *spec, statement_list *statements,
			 entry_list *entries)
{
	if (!array_reserve(entries, statements->count))
		return false;
	array_for_each(statement, statements) {
		struct buffer path = { 0 };

		die_add_source_path(&path, &statement->owner.die, statement->line.file);
		entries->items[entries->count++] =
			(struct entry){ *statement, strdup(buffer_string(&path)),
					statement->line.number -
						(unsigned)place_line_number(spec, statement) };
		buffer_free(&path);
		if (!entries->items[entries->count - 1].path)
			return false;
	}
	array_sort(entries, compare_entries);
	return true;
}

static int add_groups(struct buffer *out, const struct question *question,
		      const struct probe_spec *spec, statement_list *statements,
		      struct error *error)
{
	entry_list entries = { 0 };
	int status = make_entries(spec, statements, &entries) ? 0 : error_no_memory(error);

	for (size_t first = 0, end = 0; status == 0 && first < entries.count; first = end) {
		while (end < entries.count &&
		       compare_groups(&entries.items[first], &entries.items[end]) == 0)
			end++;
		status = add_group(out, question, spec, &entries.items[first], &entries.items[end],
				   error);
	}
	array_for_each(entry, &entries)
		free(entry->path);
	array_free(&entries);
	return status;
}

int answer_lines(const struct question *question, struct buffer *out, struct error *error)
{
	function_list functions = { 0 };
	statement_list statements = { 0 };
	struct probe_spec spec;
	int status = probe_spec_parse_range(&spec, question->text, error);

	if (status == 0 && spec.function)
		status = place_functions(question->binary, &spec, &functions, error);
	if (status == 0)
		status = place_statements(question->binary, &spec, &functions, &statements, error)
				 ?: add_groups(out, question, &spec, &statements, error);
	array_free(&statements);
	array_free(&functions);
	probe_spec_free(&spec);
	return status;
}
