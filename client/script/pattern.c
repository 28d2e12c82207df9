#include "client/script/pattern.h"

#include <errno.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
	GROUP_NUMBER_SIZE = 2 /* before each name in PCRE2's table, high byte first */
};

static int explain(int code, const char *what, struct error *error)
{
	PCRE2_UCHAR message[128];

	pcre2_get_error_message(code, message, sizeof(message));
	return error_set(error, -EINVAL, "%s: %s", what, (const char *)message);
}

static pcre2_code *compile(struct scanner pattern, struct error *error)
{
	PCRE2_SIZE offset;
	int code;
	pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)pattern.next, scanner_left(&pattern),
					     PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOTALL,
					     &code, &offset, NULL);

	if (!compiled)
		explain(code, "bad pattern", error);
	return compiled;
}

/* `bounds` has the start and end of each group in `text`, or is NULL. */
static int set_captures(const pcre2_code *compiled, const char *text, const PCRE2_SIZE *bounds,
			struct variables *variables, struct error *error)
{
	uint32_t count, entry_size;
	PCRE2_SPTR entry;
	int status = 0;

	pcre2_pattern_info(compiled, PCRE2_INFO_NAMECOUNT, &count);
	pcre2_pattern_info(compiled, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
	pcre2_pattern_info(compiled, PCRE2_INFO_NAMETABLE, &entry);
	for (; status == 0 && count > 0; count--, entry += entry_size) {
		size_t start = 2 * (size_t)(entry[0] << 8 | entry[1]);
		const char *name = (const char *)entry + GROUP_NUMBER_SIZE;
		struct scanner value = scanner_of("");

		if (bounds && bounds[start] != PCRE2_UNSET)
			value = (struct scanner){ text + bounds[start], text + bounds[start + 1] };
		status = variables_set(variables, scanner_of(name), value, error);
	}
	return status;
}

int pattern_declare(struct scanner pattern, struct variables *variables, struct error *error)
{
	pcre2_code *compiled = compile(pattern, error);
	int status = compiled ? set_captures(compiled, NULL, NULL, variables, error) : -EINVAL;

	pcre2_code_free(compiled);
	return status;
}

static int match(const pcre2_code *compiled, struct scanner text, pcre2_match_data *groups,
		 struct variables *variables, struct error *error)
{
	int status = pcre2_match(compiled, (PCRE2_SPTR)text.next, scanner_left(&text), 0, 0, groups,
				 NULL);

	if (status < 0)
		return status == PCRE2_ERROR_NOMATCH ? 0 : explain(status, "cannot match", error);
	status = set_captures(compiled, text.next, pcre2_get_ovector_pointer(groups), variables,
			      error);
	return status < 0 ? status : 1;
}

int pattern_match(struct scanner pattern, struct scanner text, struct variables *variables,
		  struct error *error)
{
	pcre2_code *compiled = compile(pattern, error);
	pcre2_match_data *groups;
	int status;

	if (!compiled)
		return -EINVAL;
	groups = pcre2_match_data_create_from_pattern(compiled, NULL);
	status = groups ? match(compiled, text, groups, variables, error)
			: error_system(error, -ENOMEM, "cannot match");
	pcre2_match_data_free(groups);
	pcre2_code_free(compiled);
	return status;
}
