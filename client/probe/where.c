/* An address, as the place of a probe in each function that it is inside. */
#include <inttypes.h>

#include "base/text.h"
#include "client/debuginfo/function.h"
#include "client/probe/answers.h"
#include "protocol/scanner.h"

static void add_frame(struct buffer *out, struct function *function, struct source_line line,
		      addr_t address)
{
	struct source_line source = function_source(function);
	struct buffer text = { 0 };

	if (function_has_dwarf(function))
		die_add_qualified_name(&text, &function->die);
	else
		buffer_add_string(&text, function->name);
	if (source_line_has_file(line, source.file) && line.number >= source.number)
		buffer_printf(&text, ":%u", line.number - source.number);
	else
		buffer_printf(&text, "%+" PRId64, (int64_t)(address - function->entry));
	if (line.file && function_has_dwarf(function)) {
		buffer_add_string(&text, " at ");
		die_add_source_path(&text, &function->die, line.file);
		buffer_printf(&text, ":%u", line.number);
	}
	text_add_printable(out, text.data, text.size);
	buffer_add_char(out, '\n');
	buffer_free(&text);
}

int answer_where(const struct question *question, struct buffer *out, struct error *error)
{
	struct module *module = question->binary->module;
	struct scanner text = scanner_of(question->text);
	function_list chain = { 0 };
	struct source_line line;
	addr_t address;

	if (!scan_literal(&text, "0x"))
		scan_literal(&text, "0X");
	if (!scan_hex(&text, &address) || !scan_end(&text))
		return error_set(error, -EINVAL, "'%s' is not an address in hex", question->text);
	if (functions_at(module, address, &chain) < 0) {
		array_free(&chain);
		return error_no_memory(error);
	}
	if (chain.count == 0)
		return error_set(error, -ENOENT,
				 "%s has no function at 0x%" PRIx64
				 "; give an address in the file, as nm and objdump do",
				 module->name, address);
	line = module_source_at(module, address).line;
	for (size_t i = chain.count; i-- > 0;) {
		add_frame(out, &chain.items[i], line, address);
		if (i == 0 || !chain.items[i].is_inlined)
			break;
		buffer_add_string(out, "  inlined in ");
		line = die_call_site(&chain.items[i].die);
	}
	array_free(&chain);
	return 0;
}
