#include "server/objects/os_table.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

void os_row_begin(struct buffer *xml)
{
	buffer_add_string(xml, "<item>");
}

void os_row_end(struct buffer *xml)
{
	buffer_add_string(xml, "</item>");
}

void os_column(struct buffer *xml, const char *name, const char *text)
{
	buffer_add_string(xml, "<column name=\"");
	text_add_xml(xml, name);
	buffer_add_string(xml, "\">");
	text_add_xml(xml, text);
	buffer_add_string(xml, "</column>");
}

void os_column_number(struct buffer *xml, const char *name, long number)
{
	char text[24];

	snprintf(text, sizeof(text), "%ld", number);
	os_column(xml, name, text);
}

size_t os_split(char *text, const char *separators, char **words, size_t limit)
{
	size_t count = 0;
	char *rest;

	while (count < limit && (words[count] = strtok_r(count ? NULL : text, separators, &rest)))
		count++;
	return count;
}

struct os_command os_command(long pid)
{
	struct os_command command = { "" };
	struct buffer text = { 0 };

	if (file_read(&text, "/proc/%ld/comm", pid) == 0 && text.size > 0)
		snprintf(command.text, sizeof(command.text), "%.*s", (int)text.size - 1, text.data);
	buffer_free(&text);
	return command;
}
