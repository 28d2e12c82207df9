#include "client/script/template.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "protocol/codec.h"

enum {
	LONGEST_TEXT = 16 << 20 /* values can double from one line to the next */
};

static struct variable *find_variable(const struct variables *variables, struct scanner name)
{
	struct variable *variable;

	HASH_FIND(hh, variables->first, name.next, scanner_left(&name), variable);
	return variable;
}

static bool is_name(struct scanner name)
{
	for (const char *c = name.next; c < name.end; c++)
		if (!isalnum((unsigned char)*c) && *c != '_')
			return false;
	return !scan_end(&name);
}

static struct variable *add_variable(struct variables *variables, struct scanner name)
{
	struct variable *variable = calloc(1, sizeof(*variable) + scanner_left(&name) + 1);

	if (!variable)
		return NULL;
	memcpy(variable->name, name.next, scanner_left(&name));
	HASH_ADD(hh, variables->first, name, scanner_left(&name), variable);
	if (HASH_ADDED(variable))
		return variable;
	free(variable);
	return NULL;
}

int variables_set(struct variables *variables, struct scanner name, struct scanner value,
		  struct error *error)
{
	struct variable *variable = find_variable(variables, name);

	if (!is_name(name))
		return error_set(error, -EINVAL,
				 "'%.*s' is no name; use letters, digits and underscores",
				 (int)scanner_left(&name), name.next);
	if (variable || (variable = add_variable(variables, name))) {
		buffer_clear(&variable->value);
		buffer_add(&variable->value, value.next, scanner_left(&value));
	}
	if (!variable || variable->value.failed)
		return error_system(error, -ENOMEM, "cannot keep a value");
	return 0;
}

int variables_copy(struct variables *copy, const struct variables *variables, struct error *error)
{
	int status = 0;

	for (struct variable *each = variables->first; each && status == 0; each = each->hh.next)
		status = variables_set(copy, scanner_of(each->name),
				       scanner_of_buffer(&each->value), error);
	return status;
}

void variables_free(struct variables *variables)
{
	hash_drain(variable, variables->first) {
		buffer_free(&variable->value);
		free(variable);
	}
}

/* Registers and memory come least significant byte first; addresses go the other way. */
static bool add_swapped(struct buffer *out, struct scanner digits)
{
	for (; scanner_left(&digits) >= 2; digits.end -= 2)
		buffer_add(out, digits.end - 2, 2);
	return scan_end(&digits);
}

static int add_filtered(struct buffer *out, struct scanner value, struct scanner filter,
			struct error *error)
{
	if (scan_end(&filter))
		buffer_add(out, value.next, scanner_left(&value));
	else if (scan_equals(&filter, "hex"))
		hex_encode(out, value.next, scanner_left(&value));
	else if (!scan_equals(&filter, "swap"))
		return error_set(error, -EINVAL, "'%.*s' is no filter; there are hex and swap",
				 (int)scanner_left(&filter), filter.next);
	else if (!add_swapped(out, value))
		return error_set(error, -EINVAL, "cannot swap an odd number of digits");
	return 0;
}

/* `text` is just after the opening brace. */
static int add_value(struct buffer *out, struct scanner *text, const struct variables *variables,
		     struct error *error)
{
	struct scanner filter = scan_field(text, '}'), name = scan_field(&filter, '|');
	struct variable *variable = find_variable(variables, name);

	if (filter.end == text->end)
		return error_set(error, -EINVAL, "a ${ has no }");
	if (!variable)
		return error_set(error, -EINVAL,
				 "'%.*s' has no value; capture it, set it, or give --set",
				 (int)scanner_left(&name), name.next);
	return add_filtered(out, scanner_of_buffer(&variable->value), filter, error);
}

static int add_quoted_value(struct buffer *out, struct scanner *text,
			    const struct variables *variables, struct error *error)
{
	struct buffer value = { 0 };
	int status = add_value(&value, text, variables, error);

	buffer_add_string(out, "(?:");
	for (size_t i = 0; i < value.size; i++)
		buffer_printf(out, "\\x%02x", (uint8_t)value.data[i]);
	buffer_add_char(out, ')');
	out->failed |= value.failed;
	buffer_free(&value);
	return status;
}

static int add_escaped(struct buffer *out, struct scanner *text, struct error *error)
{
	char byte = '\\';

	if (scan_char(text, 'n'))
		byte = '\n';
	else if (scan_char(text, 'r'))
		byte = '\r';
	else if (scan_char(text, 'x') ? !scan_hex_exact(text, &byte, 1) : !scan_char(text, '\\'))
		return error_set(error, -EINVAL, "a backslash must begin \\xNN, \\n, \\r or \\\\");
	buffer_add_char(out, byte);
	return 0;
}

static int expand(struct scanner text, const struct variables *variables, bool is_pattern,
		  struct buffer *out, struct error *error)
{
	int status = 0;

	while (status == 0 && !scan_end(&text)) {
		if (scan_literal(&text, "${"))
			status = (is_pattern ? add_quoted_value : add_value)(out, &text, variables,
									     error);
		else if (!is_pattern && scan_char(&text, '\\'))
			status = add_escaped(out, &text, error);
		else
			buffer_add_char(out, *text.next++);
		if (out->size > LONGEST_TEXT)
			return error_set(error, -E2BIG, "the text comes to over 16 MiB");
	}
	buffer_string(out);
	return out->failed ? error_system(error, -ENOMEM, "cannot expand the text") : status;
}

int template_expand(struct scanner text, const struct variables *variables, struct buffer *out,
		    struct error *error)
{
	return expand(text, variables, false, out, error);
}

int template_expand_pattern(struct scanner text, const struct variables *variables,
			    struct buffer *out, struct error *error)
{
	return expand(text, variables, true, out, error);
}
