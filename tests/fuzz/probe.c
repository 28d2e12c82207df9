/* A probe as it is typed, also taken as a range of lines and matched as a name. */
#include <string.h>

#include "client/debuginfo/name_pattern.h"
#include "client/probe/spec.h"
#include "tests/fuzz/fuzz.h"

static void check_name(const char *name)
{
	struct name_pattern pattern;

	fuzz_check(name_pattern_init(&pattern, name));
	fuzz_check(strstr(name, pattern.base));
	name_pattern_matches_symbol(&pattern, "_ZNK2ns3boxIiEltERKS1_.isra.0");
	name_pattern_free(&pattern);
}

static void check_spec(const struct probe_spec *spec, const char *text)
{
	fuzz_check(*probe_spec_name(spec) && strlen(spec->place) <= strlen(text));
	fuzz_check(spec->function || spec->file || spec->kind == PLACE_ADDRESS);
	fuzz_check((spec->kind == PLACE_PATTERN) == (spec->pattern != NULL));
	fuzz_check(spec->line >= 0 && spec->line <= spec->last_line);
	array_for_each(value, &spec->values)
		fuzz_check(*value_spec_name(value) && strstr(text, value->text));
	if (spec->function)
		check_name(spec->function);
}

FUZZ_TARGET(probe)
{
	char *text = strndup(input.next, scanner_left(&input));

	for (int is_range = 0; is_range < 2; is_range++) {
		struct error error = { "" };
		struct probe_spec spec;

		if ((is_range ? probe_spec_parse_range : probe_spec_parse)(&spec, text, &error) ==
		    0)
			check_spec(&spec, text);
		else
			fuzz_check(error.text[0]);
		probe_spec_free(&spec);
	}
	free(text);
}
