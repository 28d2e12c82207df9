#include "client/script/junit.h"

#include <errno.h>
#include <libxml/tree.h>

#include "base/text.h"

static xmlNode *add_element(xmlNode *parent, const char *name, const char *content)
{
	return xmlNewTextChild(parent, NULL, BAD_CAST name, BAD_CAST content);
}

/* libxml2 escapes markup, but XML has no way to hold most control bytes. */
static void set_text(xmlNode *node, const char *name, struct scanner text)
{
	struct buffer printable = { 0 };

	text_add_printable(&printable, text.next, scanner_left(&text));
	xmlNewProp(node, BAD_CAST name, BAD_CAST buffer_string(&printable));
	buffer_free(&printable);
}

static void set_number(xmlNode *node, const char *name, double number, int decimals)
{
	char text[32];

	snprintf(text, sizeof(text), "%.*f", decimals, number);
	set_text(node, name, scanner_of(text));
}

static void add_case(xmlNode *suite, const struct script *script, const struct script_test *test)
{
	xmlNode *node = add_element(suite, "testcase", NULL);

	set_text(node, "name", test->name);
	set_text(node, "classname", scanner_of(script->path));
	set_number(node, "time", test->seconds, 3);
	if (test->verdict == VERDICT_SKIPPED)
		set_text(add_element(node, "skipped", NULL), "message",
			 scanner_of("an earlier test did not pass"));
	else if (test->verdict != VERDICT_PASSED)
		set_text(add_element(node, test->verdict == VERDICT_FAILED ? "failure" : "error",
				     script->details.data),
			 "message", scanner_of(script->failure.text));
}

static void add_suite(xmlNode *root, const struct script *script)
{
	xmlNode *suite = add_element(root, "testsuite", NULL);
	double seconds = 0;

	array_for_each(test, &script->tests) {
		add_case(suite, script, test);
		seconds += test->seconds;
	}
	set_text(suite, "name", scanner_of(script->path));
	set_number(suite, "tests", (double)script->tests.count, 0);
	set_number(suite, "failures", (double)script_count(script, VERDICT_FAILED), 0);
	set_number(suite, "errors", (double)script_count(script, VERDICT_BROKEN), 0);
	set_number(suite, "skipped", (double)script_count(script, VERDICT_SKIPPED), 0);
	set_number(suite, "time", seconds, 3);
}

/* libxml2 would take a path for a URL. */
static int save(const char *path, const xmlChar *text, size_t size)
{
	FILE *file = fopen(path, "we");
	bool is_whole;

	if (!file)
		return -errno;
	is_whole = fwrite(text, 1, size, file) == size;
	return fclose(file) == 0 && is_whole ? 0 : -errno;
}

int junit_write(const char *path, const struct script *scripts, size_t count, struct error *error)
{
	xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");
	xmlNode *root = xmlNewNode(NULL, BAD_CAST "testsuites");
	xmlChar *text;
	int size, status;

	xmlDocSetRootElement(document, root);
	for (size_t i = 0; i < count; i++)
		add_suite(root, &scripts[i]);
	xmlDocDumpFormatMemoryEnc(document, &text, &size, "UTF-8", true);
	status = text ? save(path, text, (size_t)size) : -ENOMEM;
	xmlFree(text);
	xmlFreeDoc(document);
	return status < 0 ? error_system(error, status, "cannot write %s", path) : 0;
}
