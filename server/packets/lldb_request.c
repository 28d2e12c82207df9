#include "server/packets/lldb_request.h"

#include <errno.h>
#include <limits.h>

#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS /* without them, parsing takes quadratic time */
#include <jsmn.h>

struct document {
	const char *text;
	jsmntok_t *tokens;
	int count;
};

static struct scanner text_of(const struct document *document, int index)
{
	const jsmntok_t *token = &document->tokens[index];

	return scanner_over(document->text + token->start, (size_t)(token->end - token->start));
}

static bool is_word(const struct document *document, int index, const char *word)
{
	struct scanner text = text_of(document, index);

	return document->tokens[index].type == JSMN_PRIMITIVE && scan_equals(&text, word);
}

static bool get_string(const struct document *document, int index, struct scanner *value)
{
	*value = text_of(document, index);
	return document->tokens[index].type == JSMN_STRING;
}

static bool get_flag(const struct document *document, int index, bool *value)
{
	*value = is_word(document, index, "true");
	return *value || is_word(document, index, "false");
}

static bool get_number(const struct document *document, int index, uint64_t *value)
{
	struct scanner text = text_of(document, index);

	return document->tokens[index].type == JSMN_PRIMITIVE && scan_decimal(&text, value) &&
	       scan_end(&text);
}

static bool get_tid(const struct document *document, int index, pid_t *tid)
{
	uint64_t value;

	if (!get_number(document, index, &value) || value == 0 || value > INT_MAX)
		return false;
	*tid = (pid_t)value;
	return true;
}

static bool get_tids(const struct document *document, int index, struct lldb_request *request)
{
	const jsmntok_t *list = &document->tokens[index];
	pid_t tid;

	request->has_tids = true;
	if (list->type != JSMN_ARRAY)
		return false;
	for (int i = 1; i <= list->size; i++)
		if (!get_tid(document, index + i, &tid) || !array_push(&request->tids, tid))
			return false;
	return true;
}

static bool take_member(const struct document *document, struct scanner name, int value,
			struct lldb_request *request)
{
	if (is_word(document, value, "null"))
		return true;
	if (scan_equals(&name, "type"))
		return get_string(document, value, &request->type);
	if (scan_equals(&name, "kind"))
		return get_string(document, value, &request->kind);
	if (scan_equals(&name, "tid"))
		return get_tid(document, value, &request->tid);
	if (scan_equals(&name, "tids"))
		return get_tids(document, value, request);
	if (scan_equals(&name, "iptTraceSize"))
		return get_number(document, value, &request->trace_size);
	if (scan_equals(&name, "processBufferSizeLimit"))
		return get_number(document, value, &request->process_limit);
	if (scan_equals(&name, "perCpuTracing"))
		return get_flag(document, value, &request->per_cpu);
	if (scan_equals(&name, "enableTsc"))
		return get_flag(document, value, &request->timestamps);
	return true;
}

/* To jsmn, a member's value is the only child of its name. */
static int take_members(const struct document *document, struct lldb_request *request,
			struct error *error)
{
	for (int i = 1; i < document->count; i++) {
		const jsmntok_t *token = &document->tokens[i];
		struct scanner name = text_of(document, i);

		if (token->parent > 0)
			continue;
		if (token->parent < 0 || token->type != JSMN_STRING || token->size != 1)
			return error_set(error, -EINVAL, "the request is not one JSON object");
		if (!take_member(document, name, i + 1, request))
			return error_set(error, -EINVAL, "the request's \"%.*s\" is not valid",
					 (int)scanner_left(&name), name.next);
	}
	return 0;
}

int lldb_request_parse(struct scanner json, struct lldb_request *request, struct error *error)
{
	size_t size = scanner_left(&json), room = size / 2 + 1;
	struct document document = { json.next, calloc(room, sizeof(jsmntok_t)), 0 };
	jsmn_parser parser;
	int status;

	*request =
		(struct lldb_request){ .type = scanner_over("", 0), .kind = scanner_over("", 0) };
	if (!document.tokens)
		return error_system(error, -ENOMEM, "cannot read the request");
	jsmn_init(&parser);
	document.count = jsmn_parse(&parser, json.next, size, document.tokens, (unsigned)room);
	if (document.count > 0 && document.tokens[0].type == JSMN_OBJECT)
		status = take_members(&document, request, error);
	else
		status = error_set(error, -EINVAL, "the request is not a JSON object");
	free(document.tokens);
	return status;
}
