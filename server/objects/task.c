#include "server/objects/task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum {
	FIELDS_FROM_NAME_TO_CORE = 37
};

static struct task_name name_between(const char *start, const char *end)
{
	struct task_name name;

	snprintf(name.text, sizeof(name.text), "%.*s", (int)(end - start), start);
	return name;
}

struct task_name task_name(pid_t tid)
{
	struct task_name name = { "" };
	struct buffer line = { 0 };

	if (file_read(&line, "/proc/%d/comm", tid) == 0 && line.size > 0)
		name = name_between(line.data, line.data + line.size - 1);
	buffer_free(&line);
	return name;
}

/* The name is in parentheses and may hold anything, so the last parenthesis ends it. */
int task_core(pid_t pid, pid_t tid, struct task_name *name)
{
	struct buffer line = { 0 };
	const char *opening, *field;
	int core;

	file_read(&line, "/proc/%d/task/%d/stat", pid, tid);
	opening = strchr(buffer_string(&line), '(');
	field = opening ? strrchr(opening, ')') : NULL;
	if (name)
		*name = field ? name_between(opening + 1, field) : (struct task_name){ "" };
	for (int i = 0; field && i < FIELDS_FROM_NAME_TO_CORE; i++)
		field = strchr(field + 1, ' ');
	core = field ? (int)strtol(field, NULL, 10) : -1;
	buffer_free(&line);
	return core;
}
