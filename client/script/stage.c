#include "client/script/stage.h"

#include "base/text.h"

static void print_line(FILE *out, struct scanner text)
{
	struct buffer line = { 0 };

	text_add_printable(&line, text.next, scanner_left(&text));
	fprintf(out, "%s\n", buffer_string(&line));
	buffer_free(&line);
}

void stage_print(const struct stage *stage, struct scanner text)
{
	print_line(stage->out, text);
}

/* The text of O packets is no reply, so it stays out of standard output. */
static void show_output(const char *text, size_t size)
{
	for (struct scanner lines = scanner_over(text, size); !scan_end(&lines);)
		print_line(stderr, scan_field(&lines, '\n'));
}

int stage_open(struct stage *stage, const struct stage_options *options, struct error *error)
{
	int status;

	*stage = (struct stage){ .validates = options->validates, .out = stdout };
	status = remote_open(&stage->remote, &options->remote, error);
	stage->remote.on_output = show_output;
	return status;
}

void stage_close(struct stage *stage)
{
	remote_close(&stage->remote);
	variables_free(&stage->variables);
	validator_free(&stage->validator);
	buffer_free(&stage->reply);
	buffer_free(&stage->mismatch);
}
