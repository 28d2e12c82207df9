#include "config.h"

#include "server/options.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/number.h"
#include "protocol/scanner.h"

struct parser {
	struct options *options;
	char **next; /* the first word not yet read */
	bool attach;
	struct error *error;
};

enum value_rule {
	VALUE_NONE,
	VALUE_OPTIONAL, /* --name or --name=VALUE */
	VALUE_REQUIRED, /* --name=VALUE or --name VALUE */
};

/* An option with no `apply` sets the bool at `flag` in struct options to `setting`. */
struct option_rule {
	const char *name;
	int (*apply)(struct parser *parser, const char *value);
	enum value_rule value;
	bool setting;
	size_t flag;
};

/* One of the words that an option's list may hold. A table of them ends with a NULL name. */
struct keyword {
	const char *name;
	unsigned sets, clears;
};

static int unknown_keyword(struct parser *parser, struct scanner word,
			   const struct keyword *keywords)
{
	struct buffer known = { 0 };

	for (const struct keyword *each = keywords; each->name; each++)
		buffer_printf(&known, "%s%s", each == keywords ? "" : ", ", each->name);
	error_set(parser->error, -EINVAL, "'%.*s' is not one of %s", (int)scanner_left(&word),
		  word.next, buffer_string(&known));
	buffer_free(&known);
	return -EINVAL;
}

static const struct keyword *find_keyword(const struct keyword *keywords, struct scanner word)
{
	for (; keywords->name; keywords++)
		if (strlen(keywords->name) == scanner_left(&word) &&
		    strncasecmp(keywords->name, word.next, scanner_left(&word)) == 0)
			return keywords;
	return NULL;
}

/* Applies a list separated by commas, from left to right. A `-` before a word turns it off. */
static int apply_keywords(struct parser *parser, const char *value, const struct keyword *keywords,
			  unsigned *bits)
{
	struct scanner list = scanner_over(value, strlen(value));

	do {
		struct scanner word = scan_field(&list, ',');
		bool off = scan_char(&word, '-');
		const struct keyword *keyword = find_keyword(keywords, word);

		if (!keyword)
			return unknown_keyword(parser, word, keywords);
		*bits = off ? *bits & ~keyword->sets : (*bits | keyword->sets) & ~keyword->clears;
	} while (!scan_end(&list));
	return 0;
}

static int apply_debug(struct parser *parser, const char *value)
{
	enum {
		THREADS = 1,
		REMOTE = 2,
		EVENT_LOOP = 4
	};
	static const struct keyword topics[] = {
		{ "all", THREADS | REMOTE | EVENT_LOOP, 0 },
		{ "threads", THREADS, 0 },
		{ "remote", REMOTE, 0 },
		{ "event-loop", EVENT_LOOP, 0 },
		{ 0 },
	};
	struct options *options = parser->options;
	unsigned bits = options->debug * THREADS | options->remote_debug * REMOTE |
			options->event_loop_debug * EVENT_LOOP;
	int status = apply_keywords(parser, value ? value : "threads", topics, &bits);

	options->debug = bits & THREADS;
	options->remote_debug = bits & REMOTE;
	options->event_loop_debug = bits & EVENT_LOOP;
	return status;
}

static int apply_debug_format(struct parser *parser, const char *value)
{
	static const struct keyword extras[] = {
		{ "all", 1, 0 },
		{ "none", 0, 1 },
		{ "timestamp", 1, 0 },
		{ 0 },
	};
	unsigned bits = 0;
	int status = apply_keywords(parser, value, extras, &bits);

	parser->options->debug_timestamps = bits;
	return status;
}

static int apply_debug_file(struct parser *parser, const char *value)
{
	parser->options->debug_file = value;
	return 0;
}

static int apply_disable_packet(struct parser *parser, const char *value)
{
	static const struct keyword packets[] = {
		{ "vCont", DISABLE_VCONT, 0 },
		{ "vConts", DISABLE_VCONT_STEP, 0 },
		{ "Tthread", DISABLE_TTHREAD, 0 },
		{ "qC", DISABLE_QC, 0 },
		{ "qfThreadInfo", DISABLE_QFTHREADINFO, 0 },
		{ "T", DISABLE_T, 0 },
		{ "threads", DISABLE_VCONT | DISABLE_TTHREAD | DISABLE_QC | DISABLE_QFTHREADINFO,
		  0 },
		{ 0 },
	};

	if (value)
		return apply_keywords(parser, value, packets, &parser->options->disabled_packets);
	parser->options->action = OPTIONS_HELP; /* which lists them */
	return 0;
}

static int apply_recorder(struct parser *parser, const char *value)
{
	static const struct keyword recorders[] = {
		{ .name = "auto" },
		{ .name = "hardware" },
		{ .name = "translate" },
		{ .name = "step" },
		{ 0 },
	};
	struct scanner word = scanner_over(value, strlen(value));
	const struct keyword *recorder = find_keyword(recorders, word);

	if (!recorder)
		return unknown_keyword(parser, word, recorders);
	parser->options->recorder = recorder->name;
	return 0;
}

static int apply_wrapper(struct parser *parser, UNUSED const char *value)
{
	char **words = parser->next;
	size_t count = 0;

	while (words[count] && strcmp(words[count], "--") != 0)
		count++;
	if (count == 0 || !words[count])
		return error_set(parser->error, -EINVAL, "it needs a command, and then `--`");
	parser->options->wrapper = words;
	parser->options->wrapper_count = count;
	parser->next += count + 1;
	return 0;
}

static int apply_baud(struct parser *parser, const char *value)
{
	uint64_t baud;

	if (!number_parse(value, UINT_MAX, &baud) || baud == 0)
		return error_set(parser->error, -EINVAL, "'%s' is not a rate such as 115200",
				 value);
	parser->options->listener.baud = (unsigned)baud;
	return 0;
}

static int apply_allow(struct parser *parser, const char *value)
{
	return access_allow_network(&parser->options->listener.access, value, parser->error);
}

static int apply_allow_user(struct parser *parser, const char *value)
{
	return access_allow_user(&parser->options->listener.access, value, parser->error);
}

static int apply_attach(struct parser *parser, UNUSED const char *value)
{
	parser->attach = true;
	return 0;
}

static int apply_help(struct parser *parser, UNUSED const char *value)
{
	parser->options->action = OPTIONS_HELP;
	return 0;
}

static int apply_version(struct parser *parser, UNUSED const char *value)
{
	parser->options->action = OPTIONS_VERSION;
	return 0;
}

static int apply_time_travel(struct parser *parser, const char *value)
{
	static const struct keyword ways[] = { { "shuffle", 1, 0 }, { 0 } };
	unsigned bits = 0;
	int status = value ? apply_keywords(parser, value, ways, &bits) : 0;

	parser->options->time_travel = true;
	parser->options->shuffles_turns = bits;
	return status;
}

static int apply_history_size(struct parser *parser, const char *value)
{
	static const char units[] = "KMGT";
	struct scanner text = scanner_of(value);
	const char *unit;
	unsigned shift = 0;
	uint64_t count;
	bool is_number = scan_decimal(&text, &count);

	if (is_number && !scan_end(&text) &&
	    (unit = strchr(units, toupper((unsigned char)*text.next)))) {
		shift = 10 * (unsigned)(unit - units + 1);
		text.next++;
		if (!scan_literal(&text, "iB"))
			scan_char(&text, 'B');
	}
	if (!is_number || !scan_end(&text) || count > UINT64_MAX >> 1 >> shift ||
	    count << shift < 1 << 20)
		return error_set(
			parser->error, -EINVAL,
			"--history-size takes a size of at least 1M, such as 512M or 4G, not '%s'",
			value);
	parser->options->history_size = count << shift;
	return 0;
}

static int apply_check(struct parser *parser, UNUSED const char *value)
{
	parser->options->action = OPTIONS_CHECK;
	return 0;
}

#define SETS(member, to) .flag = offsetof(struct options, member), .setting = (to)

static const struct option_rule rules[] = {
	{ "--allow", apply_allow, .value = VALUE_REQUIRED },
	{ "--allow-user", apply_allow_user, .value = VALUE_REQUIRED },
	{ "--attach", apply_attach, .value = VALUE_NONE },
	{ "--baud", apply_baud, .value = VALUE_REQUIRED },
	{ "--check", apply_check, .value = VALUE_NONE },
	{ "--debug", apply_debug, .value = VALUE_OPTIONAL },
	{ "--debug-file", apply_debug_file, .value = VALUE_REQUIRED },
	{ "--debug-format", apply_debug_format, .value = VALUE_REQUIRED },
	{ "--disable-packet", apply_disable_packet, .value = VALUE_OPTIONAL },
	{ "--disable-randomization", SETS(disable_randomization, true) },
	{ "--escape-args", SETS(escape_args, true) },
	{ "--event-loop-debug", SETS(event_loop_debug, true) },
	{ "--help", apply_help, .value = VALUE_NONE },
	{ "--history-size", apply_history_size, .value = VALUE_REQUIRED },
	{ "--multi", SETS(multi, true) },
	{ "--no-disable-randomization", SETS(disable_randomization, false) },
	{ "--no-escape-args", SETS(escape_args, false) },
	{ "--no-startup-with-shell", SETS(startup_with_shell, false) },
	{ "--once", SETS(once, true) },
	{ "--quiet", SETS(quiet, true) },
	{ "--recorder", apply_recorder, .value = VALUE_REQUIRED },
	{ "--remote-debug", SETS(remote_debug, true) },
	{ "--startup-with-shell", SETS(startup_with_shell, true) },
	{ "--time-travel", apply_time_travel, .value = VALUE_OPTIONAL },
	{ "--version", apply_version, .value = VALUE_NONE },
	{ "--wrapper", apply_wrapper, .value = VALUE_NONE },
	{ "-h", apply_help, .value = VALUE_NONE },
};

static int apply_rule(struct parser *parser, const struct option_rule *rule, const char *value)
{
	if (rule->value == VALUE_REQUIRED && !value && *parser->next)
		value = *parser->next++;
	if (rule->value == VALUE_REQUIRED && !value)
		return error_set(parser->error, -EINVAL, "it needs a value");
	if (rule->value == VALUE_NONE && value)
		return error_set(parser->error, -EINVAL, "it takes no value");
	if (rule->apply)
		return rule->apply(parser, value);
	*((bool *)parser->options + rule->flag) = rule->setting;
	return 0;
}

static int parse_option(struct parser *parser, const char *word)
{
	const char *equals = strchrnul(word, '=');
	struct scanner name = { word, equals };

	for (const struct option_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
		struct error cause;
		int status;

		if (!scan_equals(&name, rule->name))
			continue;
		status = apply_rule(parser, rule, *equals ? equals + 1 : NULL);
		if (status == 0)
			return 0;
		cause = *parser->error;
		return error_set(parser->error, status, "%s: %s", rule->name, cause.text);
	}
	return error_set(parser->error, -EINVAL, "unknown option '%s'; --help lists them", word);
}

/* Reads up to the next word that is not an option. */
static int parse_options(struct parser *parser)
{
	int status = 0;

	while (status == 0 && *parser->next && (*parser->next)[0] == '-' && (*parser->next)[1]) {
		const char *word = *parser->next++;

		if (strcmp(word, "--") == 0)
			break;
		status = parse_option(parser, word);
	}
	return status;
}

static int parse_pid(struct parser *parser)
{
	char **words = parser->next;
	uint64_t pid;

	if (!words[0])
		return error_set(
			parser->error, -EINVAL,
			"--attach needs a place to wait for the debugger and then a process id, "
			"as in `" PACKAGE_NAME " --attach :1234 PID`");
	if (!number_parse(words[0], INT_MAX, &pid) || pid == 0)
		return error_set(parser->error, -EINVAL, "'%s' is not a process id", words[0]);
	if (words[1])
		return error_set(parser->error, -EINVAL,
				 "--attach takes one process id, but '%s' follows it", words[1]);
	parser->options->attach_pid = (pid_t)pid;
	return 0;
}

static int parse_target(struct parser *parser)
{
	if (parser->attach)
		return parse_pid(parser);
	if (*parser->next)
		parser->options->program = parser->next;
	else if (!parser->options->multi)
		return error_set(parser->error, -EINVAL,
				 "nothing to debug: give a program, as in `" PACKAGE_NAME
				 " :1234 ./prog`, or use --attach or --multi");
	return 0;
}

static int parse_comm(struct parser *parser, const char *comm)
{
	struct listener_options *listener = &parser->options->listener;
	int status;

	if (!comm)
		return error_set(parser->error, -EINVAL,
				 "say where to wait for the debugger, as in `" PACKAGE_NAME
				 " :1234 ./prog`; --help has more");
	status = endpoint_parse(&listener->endpoint, comm, parser->error);
	if (status == 0 && listener->baud && listener->endpoint.kind != ENDPOINT_SERIAL)
		return error_set(parser->error, -EINVAL,
				 "--baud is for a serial line, which '%s' is not", comm);
	return status;
}

/* A program's name in the place of COMM would otherwise be taken for a serial line. */
static int check_comm_was_given(const char *word, struct error *error)
{
	struct endpoint endpoint;
	struct stat info;

	if (endpoint_parse(&endpoint, word, error) < 0 || endpoint.kind != ENDPOINT_SERIAL ||
	    strncmp(word, "/dev/", strlen("/dev/")) == 0 ||
	    (stat(word, &info) == 0 && S_ISCHR(info.st_mode)))
		return 0;
	return error_set(
		error, -EINVAL,
		"say where to wait for the debugger before the program, as in `" PACKAGE_NAME
		" :1234 %s`",
		word);
}

int options_parse(struct options *options, int argc, char **argv, struct error *error)
{
	struct parser parser = { options, argv + (argc > 0), .error = error };
	const char *comm = NULL;
	int status;

	*options = (struct options){
		.disable_randomization = true,
		.startup_with_shell = true,
		.escape_args = true,
		.recorder = "auto",
	};
	status = parse_options(&parser);
	if (status == 0 && *parser.next) {
		comm = *parser.next++;
		status = check_comm_was_given(comm, error) ?: parse_options(&parser);
	}
	if (status < 0 || options->action != OPTIONS_SERVE)
		return status;
	status = parse_comm(&parser, comm);
	return status < 0 ? status : parse_target(&parser);
}
