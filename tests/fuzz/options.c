/* The stub's command line, with a word on each line: options, endpoints, networks and users. */
#include "server/options.h"

#include <string.h>

#include "tests/fuzz/fuzz.h"

FUZZ_TARGET(options)
{
	char *text = strndup(input.next, scanner_left(&input)), *rest = text;
	char *argv[128] = { "tracestub" };
	struct error error = { "" };
	struct options options;
	int argc = 1;

	while (rest && argc + 1 < (int)COUNT_OF(argv))
		argv[argc++] = strsep(&rest, "\n");
	fuzz_check(options_parse(&options, argc, argv, &error) == 0 || error.text[0]);
	free(text);
}
