#include "client/script/stage.h"

#include "base/text.h"
#include "client/command.h"

enum {
	OPTION_VALIDATE = 0x800
};

static error_t parse_option(int key, char *text UNUSED, struct argp_state *state)
{
	struct stage_options *options = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &options->remote;
	else if (key == OPTION_VALIDATE)
		options->validates = true;
	else if (key != ARGP_KEY_END)
		return ARGP_ERR_UNKNOWN;
	else if (!options->remote.address)
		argp_error(state, "say which stub with --remote, as in --remote :2345");
	return 0;
}

const struct argp stage_argp = {
	.options =
		(const struct argp_option[]){
			{ "validate", OPTION_VALIDATE, NULL, 0,
			  "Check XML replies against their DTDs", 0 },
			{ 0 },
		},
	.parser = parse_option,
	.children = (const struct argp_child[]){ { .argp = &remote_argp }, { 0 } },
};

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
static void show_output(void *context UNUSED, const char *text, size_t size)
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
