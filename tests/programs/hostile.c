/* A program that lies to its debugger. Each case stops itself with SIGUSR1 when it is ready. */
#include <link.h>
#include <signal.h>

#include "tests/programs/cases.h"

static char odd_name[] = "\"/><library name=\"&\x1b[2J\xff\xc0\x80$#}*]]>";

static long report(void)
{
	raise(SIGUSR1);
	_exit(0);
}

static struct link_map *last_module(void)
{
	struct link_map *module = _r_debug.r_map;

	while (module->l_next)
		module = module->l_next;
	return module;
}

static long odd_names(void)
{
	prctl(PR_SET_NAME, ") 1 \n$#}*\xed\xa0\x80<");
	last_module()->l_name = odd_name;
	return report();
}

static long looping_list(void)
{
	struct link_map *last = last_module();

	last->l_next = _r_debug.r_map;
	_r_debug.r_map->l_prev = last;
	return report();
}

static long wild_pointers(void)
{
	struct link_map *last = last_module();

	last->l_name = (char *)-1;
	last->l_next = (struct link_map *)-8;
	return report();
}

/* Every module shares one long name, each byte of which takes five in XML. */
static long huge_list(void)
{
	static struct link_map modules[100000];
	static char name[4000];
	struct link_map *last = last_module();

	memset(name, '<', sizeof(name) - 1);
	for (size_t i = 0; i < sizeof(modules) / sizeof(modules[0]); i++) {
		modules[i] = (struct link_map){ .l_name = name, .l_prev = last };
		last = last->l_next = &modules[i];
	}
	return report();
}

RUN_CASES(CASE(odd_names), CASE(looping_list), CASE(wild_pointers), CASE(huge_list))
