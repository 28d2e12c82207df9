/* What the stub reads of the loader's lists and tables, in a memory that is all the input. */
#include <string.h>

#include "server/objects/libraries.h"
#include "server/objects/loaded_elf.h"
#include "tests/fuzz/fuzz.h"

enum {
	BASE = 16 /* so that one byte can be a pointer, and zero is not one */
};

static ssize_t read_memory(void *memory, addr_t address, void *out, size_t size)
{
	return (ssize_t)fuzz_read_memory(*(struct scanner *)memory, BASE, address, out, size);
}

static size_t count_of(const struct buffer *text, char wanted)
{
	size_t count = 0;

	for (size_t i = 0; i < text->size; i++)
		count += text->data[i] == wanted;
	return count;
}

/* No name may add markup or a control byte. The list has two tags, and each library five values. */
static void check_document(struct buffer *xml)
{
	size_t libraries = count_of(xml, '<') - 2;

	fuzz_check(count_of(xml, '"') == 2 + libraries * 2 * 5);
	for (size_t i = 0; i < xml->size; i++)
		fuzz_check((uint8_t)xml->data[i] >= ' ');
}

FUZZ_TARGET(link_map)
{
	static const char annex[] = "start=10;prev=0";
	struct program_view view = { .pointer_size = fuzz_byte(&input) & 1 ? 4 : 8,
				     .context = &input,
				     .read = read_memory };
	struct loaded_symbols symbols;
	struct buffer xml = { 0 };

	if (libraries_describe(&view, scanner_over(annex, strlen(annex)), true, &xml) == 0)
		check_document(&xml);
	if (loaded_elf_open_symbols(&view, BASE, 0, &symbols))
		loaded_elf_find_symbol(&view, &symbols, "a");
	buffer_free(&xml);
}
