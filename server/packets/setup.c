/* Packets that agree on features and say how programs are to be launched. */
#include "base/text.h"
#include "protocol/codec.h"
#include "server/packets/dispatch.h"

static const char always_supported[] =
	"QPassSignals+;QProgramSignals+;QCatchSyscalls+;QNonStop+;QThreadEvents+;"
	"QStartupWithShell+;QEnvironmentHexEncoded+;QEnvironmentReset+;QEnvironmentUnset+;"
	"QSetWorkingDir+;QDisableRandomization+;"
	"qXfer:features:read+;qXfer:auxv:read+;qXfer:libraries-svr4:read+;"
	"augmented-libraries-svr4-read+;qXfer:exec-file:read+;qXfer:osdata:read+;"
	"qXfer:threads:read+;qXfer:siginfo:read+;qXfer:siginfo:write+;"
	"multiprocess+;swbreak+;hwbreak+;vContSupported+;no-resumed+;binary-upload+;"
	"QThreadOptions=3;ConditionalBreakpoints+;BreakpointCommands+;"
	"ConditionalTracepoints+;TraceStateVariables+;TracepointSource+;DisconnectedTracing+;"
	"InstallInTrace+;EnableDisableTracepoints+;QTBuffer:size+;tracenz+;"
	"qXfer:traceframe-info:read+;"
	"Qbtrace:bts+;Qbtrace:pt+;Qbtrace:off+;Qbtrace-conf:bts:size+;Qbtrace-conf:pt:size+;"
	"Qbtrace-conf:pt:ptwrite+;Qbtrace-conf:pt:event-tracing+;"
	"Qbtrace:clear+;QCatchTraceLoss+;qXfer:btrace:read+;qXfer:btrace-conf:read+";

static void take_feature(struct session *session, struct scanner feature, struct buffer *reply)
{
	struct features *features = &session->client.features;
	struct tracer_policy *policy = &session->tracer.policy;
	const struct {
		const char *name;
		bool *flag, is_echoed;
	} known[] = {
		{ "multiprocess+", &features->multiprocess, false },
		{ "swbreak+", &features->swbreak, false },
		{ "hwbreak+", &features->hwbreak, false },
		{ "no-resumed+", &features->no_resumed, false },
		{ "memory-tagging+", &features->memory_tags, false },
		{ "QThreadOptions+", &features->thread_options, false },
		{ "error-message+", &features->error_messages, true },
		{ "single-inf-arg+", &features->single_argument, true },
		{ "fork-events+", &policy->forks, true },
		{ "vfork-events+", &policy->vforks, true },
		{ "exec-events+", &policy->execs, true },
	};

	/* LLDB lists every CPU that it knows here; GDB lists only x86. */
	if (scan_literal(&feature, "xmlRegisters=")) {
		features->register_descriptions = true;
		features->is_lldb |=
			memmem(feature.next, scanner_left(&feature), "mips", 4) != NULL;
	}
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		if (!scan_equals(&feature, known[i].name))
			continue;
		*known[i].flag = true;
		if (known[i].is_echoed)
			buffer_printf(reply, ";%s", known[i].name);
	}
}

static int handle_supported(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct features *features = &session->client.features;
	struct tracer_policy *policy = &session->tracer.policy;

	*features = (struct features){ 0 };
	policy->forks = policy->vforks = policy->execs = false;
	buffer_printf(reply, "PacketSize=%x;%s", (unsigned)PACKET_SIZE, always_supported);
	/* A serial line can damage bytes, and only acknowledgements get them sent again. */
	if (!session->link.connection.is_serial)
		buffer_add_string(reply, ";QStartNoAckMode+");
	scan_char(args, ':');
	while (!scan_end(args))
		take_feature(session, scan_field(args, ';'), reply);
	policy->execs |= features->is_lldb; /* it expects them without asking */
	policy->rewinds_program_breakpoints = features->swbreak && !features->is_lldb;
	return 0;
}

static int handle_no_ack(struct session *session, struct scanner *args UNUSED, struct buffer *reply)
{
	if (session->link.connection.is_serial)
		return 0;
	session->link.acknowledges = false;
	return reply_ok_if(reply, 0);
}

static int handle_symbol(struct session *session UNUSED, struct scanner *args UNUSED,
			 struct buffer *reply)
{
	return reply_ok_if(reply, 0);
}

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

const struct packet setup_packets[] = {
	{ "qSupported", handle_supported },
	{ "QStartNoAckMode", handle_no_ack },
	{ "qSymbol", handle_symbol },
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
