#include "client/probe/source_text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

/* The path comes from a binary, and may name a device or a pipe. */
static int read_plain_file(struct buffer *out, const char *folder, const char *tail)
{
	struct buffer path = { 0 };
	struct stat about;
	int status;

	buffer_printf(&path, "%s%s%s", folder ?: "", folder ? "/" : "", tail);
	if (stat(buffer_string(&path), &about) < 0)
		status = -errno;
	else if (!S_ISREG(about.st_mode))
		status = -EINVAL;
	else
		status = about.st_size > SOURCE_MAX_SIZE ? -EFBIG : file_read(out, "%s", path.data);
	buffer_free(&path);
	return status;
}

static int find_and_read(struct buffer *out, const char *path, const char *folder)
{
	for (const char *tail = path; folder && tail; tail = strchr(tail + 1, '/'))
		if (read_plain_file(out, folder, tail) == 0)
			return 0;
	return read_plain_file(out, NULL, path);
}

/* Compilers end a line at LF, at CR LF, and at a CR alone. */
static bool split_lines(struct source_text *text)
{
	struct scanner rest = scanner_over(buffer_string(&text->bytes), text->bytes.size);

	scan_byte_order_mark(&rest);
	while (!scan_end(&rest))
		if (!array_push(&text->lines, scan_line(&rest)))
			return false;
	return true;
}

int source_text_read(struct source_text *text, Dwarf_Die *die, const char *file, const char *folder,
		     struct error *error)
{
	struct buffer path = { 0 };
	int status;

	die_add_source_path(&path, die, file);
	if (strcmp(buffer_string(&path), buffer_string(&text->path)) == 0) {
		buffer_free(&path);
		return 0;
	}
	source_text_free(text);
	text->path = path;
	status = find_and_read(&text->bytes, buffer_string(&path), folder);
	if (status < 0)
		return error_set(error, -EIO, "cannot read %s: %s; --source gives its folder",
				 buffer_string(&path), strerror(-status));
	return split_lines(text) ? 0 : error_no_memory(error);
}

void source_text_free(struct source_text *text)
{
	buffer_free(&text->path);
	buffer_free(&text->bytes);
	array_free(&text->lines);
}

static const char *without_spaces(struct buffer *out, struct scanner text)
{
	for (; !scan_end(&text); text.next++)
		if (!isspace((unsigned char)*text.next))
			buffer_add_char(out, *text.next);
	return buffer_string(out);
}

/* A subscript looks like a class of characters, so the brackets are also tried as they are. */
static const char *with_plain_brackets(struct buffer *out, const char *pattern)
{
	for (; *pattern; pattern++)
		buffer_printf(out, *pattern == '[' ? "\\%c" : "%c", *pattern);
	return buffer_string(out);
}

bool source_text_matches(const struct source_text *text, unsigned line, const char *pattern)
{
	struct buffer wanted = { 0 }, plain = { 0 }, given = { 0 };
	bool matches;

	if (line == 0 || line > text->lines.count)
		return false;
	pattern = without_spaces(&wanted, scanner_of(pattern));
	matches = fnmatch(pattern, without_spaces(&given, text->lines.items[line - 1]), 0) == 0 ||
		  fnmatch(with_plain_brackets(&plain, pattern), buffer_string(&given), 0) == 0;
	buffer_free(&wanted);
	buffer_free(&plain);
	buffer_free(&given);
	return matches;
}
