#include "arch/description.h"

void description_begin(struct buffer *xml, const char *architecture)
{
	buffer_printf(xml,
		      "<?xml version=\"1.0\"?>\n<!DOCTYPE target SYSTEM \"gdb-target.dtd\">\n"
		      "<target>\n<architecture>%s</architecture>\n<osabi>GNU/Linux</osabi>\n",
		      architecture);
}

void description_end(struct buffer *xml)
{
	buffer_add_string(xml, "</target>\n");
}

void description_add_flags(struct buffer *xml, const char *id, const char *const bits[FLAG_BITS])
{
	buffer_printf(xml, "<flags id=\"%s\" size=\"4\">", id);
	for (unsigned i = 0; i < FLAG_BITS; i++) {
		if (bits[i])
			buffer_printf(xml, "<field name=\"%s\" start=\"%u\" end=\"%u\"/>", bits[i],
				      i, i);
	}
	buffer_add_string(xml, "</flags>\n");
}

void description_add_register(struct buffer *xml, const struct register_info *info,
			      const char *type, const char *group)
{
	buffer_printf(xml, "<reg name=\"%s\" bitsize=\"%u\" type=\"%s\" group=\"%s\"/>\n",
		      info->name, 8 * info->size, type, group);
}
