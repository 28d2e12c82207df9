#include "server/process/mappings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "protocol/scanner.h"

static bool parse_line(struct scanner line, struct mapping *mapping)
{
	struct scanner modes;

	if (!scan_hex(&line, &mapping->range.start) || !scan_char(&line, '-') ||
	    !scan_hex(&line, &mapping->range.end) || !scan_char(&line, ' '))
		return false;
	modes = scan_field(&line, ' ');
	if (scanner_left(&modes) != 4)
		return false;
	mapping->protection = (modes.next[0] == 'r' ? PROT_READ : 0) |
			      (modes.next[1] == 'w' ? PROT_WRITE : 0) |
			      (modes.next[2] == 'x' ? PROT_EXEC : 0);
	mapping->is_shared = modes.next[3] == 's';
	scan_field(&line, ' '); /* offset */
	scan_field(&line, ' '); /* device */
	scan_field(&line, ' '); /* inode */
	while (scan_char(&line, ' '))
		continue;
	line = scan_field(&line, '\n');
	snprintf(mapping->name, sizeof(mapping->name), "%.*s", (int)scanner_left(&line), line.next);
	return true;
}

int mappings_search(pid_t tid, bool (*visit)(void *context, const struct mapping *mapping),
		    void *context)
{
	char path[32], *line = NULL;
	struct mapping mapping;
	bool found = false;
	size_t room = 0;
	ssize_t size;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	file = fopen(path, "re");
	if (!file)
		return -errno;
	while (!found && (size = getline(&line, &room, file)) > 0)
		found = parse_line(scanner_over(line, (size_t)size), &mapping) &&
			visit(context, &mapping);
	free(line);
	fclose(file);
	return found ? 0 : -ENOENT;
}

/* The address sought comes in as the start of the result. */
static bool take_if_reached(void *context, const struct mapping *mapping)
{
	struct mapping *result = context;

	if (mapping->range.end <= result->range.start)
		return false;
	*result = *mapping;
	return true;
}

int mapping_find_from(pid_t tid, addr_t address, struct mapping *mapping)
{
	mapping->range.start = address;
	return mappings_search(tid, take_if_reached, mapping);
}

int mapping_find(pid_t tid, addr_t address, struct mapping *mapping)
{
	int status = mapping_find_from(tid, address, mapping);

	return status == 0 && !range_contains(mapping->range, address) ? -ENOENT : status;
}
