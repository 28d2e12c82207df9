#include "client/script/validator.h"

#include <errno.h>
#include <libxml/parser.h>
#include <libxml/valid.h>
#include <limits.h>
#include <string.h>

/* Each is named for its root element. */
static const struct dtd {
	const char *root, *text;
} dtds[] = {
#include "client/script/dtds.inc"
};

static const struct dtd *find_dtd(struct scanner object)
{
	if (scan_equals(&object, "features"))
		object = scanner_of("target");
	else if (scan_equals(&object, "libraries-svr4"))
		object = scanner_of("library-list-svr4");
	for (size_t i = 0; i < COUNT_OF(dtds); i++)
		if (scan_equals(&object, dtds[i].root))
			return &dtds[i];
	return NULL;
}

/* Later complaints mostly follow from the first. */
static void keep_first_complaint(void *context, __typeof__(xmlGetLastError()) complaint)
{
	struct error *first = context;

	if (!first->text[0] && complaint->level >= XML_ERR_ERROR && complaint->message)
		error_set(first, 0, "line %d: %.*s", complaint->line,
			  (int)strcspn(complaint->message, "\n"), complaint->message);
}

static bool follows_dtd(xmlDoc *document, const struct dtd *dtd, struct error *complaint)
{
	const char *root = (const char *)xmlDocGetRootElement(document)->name;
	xmlValidCtxt *context;
	xmlDtd *rules;
	bool is_valid;

	/* A target description may include a file that holds one feature. */
	if (strcmp(root, dtd->root) != 0 &&
	    (strcmp(root, "feature") != 0 || strcmp(dtd->root, "target") != 0)) {
		error_set(complaint, 0, "its root is <%s>, not <%s>", root, dtd->root);
		return false;
	}
	context = xmlNewValidCtxt();
	rules = xmlIOParseDTD(NULL,
			      xmlParserInputBufferCreateMem(dtd->text, (int)strlen(dtd->text),
							    XML_CHAR_ENCODING_NONE),
			      XML_CHAR_ENCODING_NONE);
	is_valid = context && rules && xmlValidateDtd(context, document, rules);
	xmlFreeDtd(rules);
	xmlFreeValidCtxt(context);
	return is_valid;
}

/* A trace needs XML_PARSE_HUGE, which also lifts the limit on what entities may expand to. */
static xmlDoc *parse(struct scanner text, struct error *complaint)
{
	size_t size = scanner_left(&text);

	if (size == 0 || size > INT_MAX)
		error_set(complaint, 0, "it is %s", size ? "too large to check" : "empty");
	else if (memmem(text.next, size, "<!ENTITY", strlen("<!ENTITY")))
		error_set(complaint, 0, "it declares an entity");
	else
		return xmlReadMemory(text.next, (int)size, NULL, "UTF-8",
				     XML_PARSE_HUGE | XML_PARSE_NONET | XML_PARSE_IGNORE_ENC |
					     XML_PARSE_BIG_LINES);
	return NULL;
}

int validator_check(struct scanner object, struct scanner document, struct error *error)
{
	const struct dtd *dtd = find_dtd(object);
	struct error complaint = { "" };
	xmlDoc *tree;
	bool is_valid;

	if (!dtd)
		return 0;
	xmlSetStructuredErrorFunc(&complaint, keep_first_complaint);
	tree = parse(document, &complaint);
	is_valid = tree && follows_dtd(tree, dtd, &complaint);
	xmlFreeDoc(tree);
	xmlSetStructuredErrorFunc(NULL, NULL);
	return is_valid ? 0
			: error_set(error, -EPROTO, "the reply is not valid by %s.dtd: %s",
				    dtd->root, complaint.text);
}

int validator_observe(struct validator *validator, struct scanner request, struct scanner reply,
		      struct error *error)
{
	struct scanner name = request, object;
	bool is_last = scan_char(&reply, 'l');
	uint64_t offset;

	if (!scan_literal(&request, "qXfer:") || (!is_last && !scan_char(&reply, 'm')))
		return 0;
	object = scan_field(&request, ':');
	if (!scan_literal(&request, "read:"))
		return 0;
	name.end = scan_field(&request, ':').end;
	if (!scan_hex(&request, &offset))
		return 0;
	if (offset == 0) {
		validator_free(validator);
		buffer_add(&validator->request, name.next, scanner_left(&name));
	}
	if (offset != validator->document.size ||
	    !scan_equals(&name, buffer_string(&validator->request)))
		return 0;
	if (!scan_binary(&reply, &validator->document))
		return error_set(error, -EPROTO, "the reply ends in the middle of an escape");
	return is_last ? validator_check(object, scanner_of_buffer(&validator->document), error)
		       : 0;
}

void validator_free(struct validator *validator)
{
	buffer_free(&validator->request);
	buffer_free(&validator->document);
}
