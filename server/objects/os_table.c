#include "server/objects/os_table.h"

#include <stdio.h>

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
