#include "client/debuginfo/statement.h"

#include <errno.h>
#include <string.h>

struct table {
	Dwarf_Die unit;
	Dwarf_Lines *rows;
	size_t count;
};

struct row {
	addr_t address;
	struct source_line line;
	int column;
	bool is_statement, ends_sequence, ends_prologue;
};

struct copy {
	struct function function;
	struct source_line source;
};

struct search {
	const struct function *outer;
	struct table table;
	statement_filter *accept;
	void *context;
	statement_list *found;
	size_t first_found;
	ARRAY(struct copy) copies;
};

static struct table table_of(const struct function *function)
{
	struct table table = { 0 };
	Dwarf_Die die = function->die;

	if (!function_has_dwarf(function) || !dwarf_diecu(&die, &table.unit, NULL, NULL) ||
	    dwarf_getsrclines(&table.unit, &table.rows, &table.count) != 0)
		table.count = 0;
	return table;
}

static struct row row_at(const struct table *table, size_t index)
{
	Dwarf_Line *entry = dwarf_onesrcline(table->rows, index);
	struct row row = { .line.file = dwarf_linesrc(entry, NULL, NULL) };
	int number = 0;

	dwarf_lineaddr(entry, &row.address);
	dwarf_lineno(entry, &number);
	dwarf_linecol(entry, &row.column);
	dwarf_linebeginstatement(entry, &row.is_statement);
	dwarf_lineendsequence(entry, &row.ends_sequence);
	dwarf_lineprologueend(entry, &row.ends_prologue);
	row.line.number = (unsigned)number;
	return row;
}

/* libdw puts the end of one sequence before the start of another at the same address. */
static size_t first_row_from(const struct table *table, addr_t address)
{
	size_t low = 0, high = table->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct row row = row_at(table, middle);

		if (row.address < address || (row.address == address && row.ends_sequence))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_same_file(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(basename(a), basename(b)) == 0);
}

static bool is_same_line(struct source_line a, struct source_line b)
{
	return a.number == b.number && is_same_file(a.file, b.file);
}

/* A lambda is declared inside another function, so the lines after its start need not be its. */
static bool may_own(const struct copy *copy, struct source_line line, uint64_t distance)
{
	return copy->source.number <= line.number && is_same_file(copy->source.file, line.file) &&
	       (distance == 0 || strcmp(copy->function.name, "operator()") != 0);
}

/*
 * The address does not tell: a statement can begin with code of a function that it calls, or have
 * no code. So the line belongs to the function that was declared last before it.
 */
static struct function owner_of(const struct search *search, addr_t address,
				struct source_line line)
{
	const struct copy *best = NULL;
	struct function innermost = *search->outer;
	uint64_t best_distance = 0;

	array_for_each(copy, &search->copies) {
		uint64_t distance = function_distance(&copy->function, address);

		innermost = distance == 0 ? copy->function : innermost;
		distance = copy->function.entry == address ? 0 : distance;
		if (may_own(copy, line, distance) &&
		    (!best || copy->source.number > best->source.number ||
		     (copy->source.number == best->source.number && distance <= best_distance))) {
			best = copy;
			best_distance = distance;
		}
	}
	return best ? best->function : innermost;
}

/* Of the statements of one line at one address, the last stands for all. */
static bool add(struct search *search, struct statement statement)
{
	statement_list *found = search->found;

	statement.owner = owner_of(search, statement.address, statement.line);
	for (size_t i = found->count; i > search->first_found; i--) {
		struct statement *earlier = &found->items[i - 1];

		if (earlier->address != statement.address)
			break;
		if (is_same_line(earlier->line, statement.line)) {
			earlier->view = statement.view;
			return true;
		}
	}
	return array_push(found, statement);
}

static bool add_rows(struct search *search, struct range range)
{
	struct table *table = &search->table;
	struct statement last = { 0 };

	for (size_t i = first_row_from(table, range.start); i < table->count; i++) {
		struct row row = row_at(table, i);

		if (row.address >= range.end)
			break;
		last = (struct statement){ .address = row.address,
					   .view = row.address == last.address ? last.view + 1 : 0,
					   .line = row.line,
					   .column = row.column };
		if (row.is_statement && !row.ends_sequence && row.line.number && row.line.file &&
		    search->accept(&table->unit, row.line, search->context) && !add(search, last))
			return false;
	}
	return true;
}

static bool has_own_row(const struct search *search, size_t end, const struct statement *call)
{
	struct function owner = owner_of(search, call->address, call->line);

	for (size_t i = search->first_found; i < end; i++)
		if (is_same_line(search->found->items[i].line, call->line) &&
		    search->found->items[i].owner.die.addr == owner.die.addr)
			return true;
	return false;
}

static bool add_calls(struct search *search)
{
	size_t end_of_rows = search->found->count;

	array_for_each(copy, &search->copies) {
		Dwarf_Die *die = &copy->function.die;
		uint64_t column = 0, view = 0;
		struct statement call = { .address = copy->function.entry,
					  .line = die_call_site(die) };

		if (!call.line.file || copy->function.is_inlined_remainder)
			continue;
		die_number(die, DW_AT_call_column, &column);
		die_number(die, DW_AT_GNU_entry_view, &view);
		call.column = (int)column;
		call.view = (unsigned)view;
		if (search->accept(&search->table.unit, call.line, search->context) &&
		    !has_own_row(search, end_of_rows, &call) && !add(search, call))
			return false;
	}
	return true;
}

static bool read_copies(struct search *search, const struct function *outer)
{
	function_list all = { 0 };
	bool has_memory = functions_within(outer, &all) == 0;

	array_for_each(function, &all)
		has_memory = has_memory &&
			     array_push(&search->copies,
					(struct copy){ *function, function_source(function) });
	array_free(&all);
	return has_memory;
}

int statements_find(const struct function *outer, statement_filter *accept, void *context,
		    statement_list *found)
{
	struct search search = {
		outer, table_of(outer), accept, context, found, found->count, { 0 }
	};
	bool has_memory;

	if (search.table.count == 0)
		return 0;
	has_memory = read_copies(&search, outer);
	for (struct die_ranges at = { 0 }; has_memory && function_next_range(outer, &at);)
		has_memory = add_rows(&search, at.range);
	has_memory = has_memory && add_calls(&search);
	array_free(&search.copies);
	return has_memory ? 0 : -ENOMEM;
}

/* clang marks the place. gcc starts the function's second row there. */
addr_t statements_prologue_end(const struct function *outer)
{
	struct table table = table_of(outer);
	size_t first = first_row_from(&table, outer->entry);
	addr_t second = outer->entry;

	for (size_t i = first; i < table.count; i++) {
		struct row row = row_at(&table, i);

		if (row.ends_sequence || function_distance(outer, row.address) > 0)
			break;
		if (row.ends_prologue)
			return row.address;
		if (i == first + 1)
			second = row.address;
	}
	return second;
}
