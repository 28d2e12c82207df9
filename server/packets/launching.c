/* Packets that say how programs are to be launched. */
#include "base/text.h"
#include "protocol/codec.h"
#include "server/packets/dispatch.h"

static int handle_randomization(struct session *session, struct scanner *args, struct buffer *reply)
{
	bool is_disabled = !session->program.randomizes;
	int status = reply_to_switch(args, reply, &is_disabled);

	session->program.randomizes = !is_disabled;
	return status;
}

static int handle_shell(struct session *session, struct scanner *args, struct buffer *reply)
{
	return reply_to_switch(args, reply, &session->program.uses_shell);
}

static int reply_to_text(struct session *session, struct scanner *args, struct buffer *reply,
			 int (*apply)(struct program *program, const char *text))
{
	struct buffer text = { 0 };
	int status = -EINVAL;

	if (scan_char(args, ':') && scan_hex_string(args, &text) && scan_end(args))
		status = apply(&session->program, buffer_string(&text));
	buffer_free(&text);
	return reply_ok_if(reply, status);
}

static int handle_set_variable(struct session *session, struct scanner *args, struct buffer *reply)
{
	return reply_to_text(session, args, reply, program_set_variable);
}

static int unset_variable(struct program *program, const char *name)
{
	program_unset_variable(program, name, strlen(name));
	return 0;
}

static int handle_unset_variable(struct session *session, struct scanner *args,
				 struct buffer *reply)
{
	return reply_to_text(session, args, reply, unset_variable);
}

static int handle_reset_environment(struct session *session, struct scanner *args UNUSED,
				    struct buffer *reply)
{
	return reply_ok_if(reply, program_reset_environment(&session->program));
}

static int set_directory(struct program *program, const char *path)
{
	const char *home = getenv("HOME");
	bool is_in_home = home && path[0] == '~' && (path[1] == '/' || path[1] == '\0');

	free(program->directory);
	program->directory = NULL;
	if (*path &&
	    asprintf(&program->directory, "%s%s", is_in_home ? home : "", path + is_in_home) < 0) {
		program->directory = NULL;
		return -ENOMEM;
	}
	return 0;
}

static int handle_directory(struct session *session, struct scanner *args, struct buffer *reply)
{
	return reply_to_text(session, args, reply, set_directory);
}

static int handle_exec_and_args(struct session *session, struct scanner *args UNUSED,
				struct buffer *reply)
{
	const struct program *program = &session->program;
	struct buffer arguments = { 0 };

	if (program->argv.count == 0) {
		buffer_add_char(reply, 'U');
		return 0;
	}
	for (size_t i = 1; i < program->argv.count; i++) {
		if (i > 1)
			buffer_add_char(&arguments, ' ');
		text_add_shell_word(&arguments, program->argv.items[i]);
	}
	buffer_add_string(reply, "S;");
	hex_encode_string(reply, program->argv.items[0]);
	buffer_add_char(reply, ';');
	hex_encode_string(reply, program->shell_arguments ? program->shell_arguments
							  : buffer_string(&arguments));
	buffer_add_char(reply, ';');
	buffer_free(&arguments);
	return 0;
}

const struct packet launching_packets[] = {
	{ "QDisableRandomization", handle_randomization },
	{ "QSetDisableASLR", handle_randomization },
	{ "QStartupWithShell", handle_shell },
	{ "QEnvironmentHexEncoded", handle_set_variable },
	{ "QEnvironmentUnset", handle_unset_variable },
	{ "QEnvironmentReset", handle_reset_environment },
	{ "QSetWorkingDir", handle_directory },
	{ "qExecAndArgs", handle_exec_and_args },
	{ 0 },
};
