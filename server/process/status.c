#include "server/process/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/* The kernel escapes line breaks in the thread's name, so the program cannot forge a field. */
static const char *find_field(struct buffer *text, pid_t tid, const char *name)
{
	char label[32];
	const char *found;

	snprintf(label, sizeof(label), "\n%s:\t", name);
	if (text->size == 0 && file_read(text, "/proc/%d/status", tid) < 0)
		return NULL;
	found = strstr(buffer_string(text), label);
	return found ? found + strlen(label) : NULL;
}

static bool find_number(struct buffer *text, pid_t tid, const char *name, int base, uint64_t *value)
{
	const char *field = find_field(text, tid, name);

	*value = field ? strtoull(field, NULL, base) : 0;
	return field != NULL;
}

bool status_number(pid_t tid, const char *name, int base, uint64_t *value)
{
	struct buffer text = { 0 };
	bool found = find_number(&text, tid, name, base, value);

	buffer_free(&text);
	return found;
}

bool status_signal_actions(pid_t tid, uint64_t *ignored, uint64_t *caught)
{
	struct buffer text = { 0 };
	bool found = find_number(&text, tid, "SigIgn", 16, ignored) &&
		     find_number(&text, tid, "SigCgt", 16, caught);

	buffer_free(&text);
	return found;
}

bool status_is_dead(pid_t tid)
{
	struct buffer text = { 0 };
	const char *state = find_field(&text, tid, "State");
	bool is_dead = !state || *state == 'Z' || *state == 'X';

	buffer_free(&text);
	return is_dead;
}
