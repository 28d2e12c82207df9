#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "client/command.h"
#include "client/remote/request.h"

struct send_options {
	struct remote_options remote;
	char **packets;
};

static error_t parse_option(int key, UNUSED char *text, struct argp_state *state)
{
	struct send_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->remote;
		return 0;
	case ARGP_KEY_ARGS:
		options->packets = state->argv + state->next;
		return 0;
	case ARGP_KEY_END:
		if (!options->remote.address || !options->packets)
			argp_error(state, "give --remote COMM and at least one packet");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp parser = {
	.parser = parse_option,
	.args_doc = "--remote COMM PACKET...",
	.doc = "Send packets to a stub, and print each reply on a line.\v"
	       "Example:\n  tracectl send --remote :2345 qSupported '?'",
	.children = (const struct argp_child[]){ { .argp = &remote_argp }, { 0 } },
};

static int run_send(int argc, char **argv, struct error *error)
{
	struct send_options options = { 0 };
	struct buffer line = { 0 };
	struct remote remote;
	int status;

	argp_parse(&parser, argc, argv, 0, NULL, &options);
	status = remote_open(&remote, &options.remote, error);
	for (char **packet = options.packets; status == 0 && *packet; packet++) {
		status = remote_exchange(&remote, *packet, strlen(*packet), error);
		buffer_clear(&line);
		text_add_printable(&line, remote.reply.data, remote.reply.size);
		if (status == 0)
			puts(buffer_string(&line));
	}
	buffer_free(&line);
	remote_close(&remote);
	return status;
}

const struct command send_command = { "send", "Send packets and print the replies", run_send };
