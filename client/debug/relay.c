#include "client/debug/relay.h"

#include "protocol/codec.h"
#include "protocol/packet.h"

static const char *const passed[] = {
	"m",
	"x",
	"M",
	"X",
	"g",
	"G",
	"p",
	"P",
	"H",
	"T",
	"?",
	"Z",
	"z",
	"c",
	"C",
	"s",
	"S",
	"bc",
	"bs",
	"_M*",
	"vCont",
	"vCont?",
	"vCtrlC",
	"qC",
	"qfThreadInfo",
	"qsThreadInfo",
	"qSupported",
	"qGetTLSAddr",
	"qSearch",
	"qCRC",
	"QPassSignals",
	"qXfer:features",
	"qXfer:auxv",
	"qXfer:libraries-svr4",
	"qXfer:exec-file",
	"qXfer:threads",
	"qXfer:siginfo:read",
	"QEnableErrorStrings",
	"qProcessInfo",
	"qShlibInfoAddr",
	"qMemoryRegionInfo",
	"qThreadStopInfo*",
	"jThreadsInfo",
};

static const char *const answered_here[] = { "vFile", "qAttached", "QStartNoAckMode", "!", "D",
					     "vKill", "k" };

static const char *const features[] = {
	"PacketSize=",
	"multiprocess+",
	"swbreak+",
	"hwbreak+",
	"vContSupported+",
	"binary-upload+",
	"ReverseContinue+",
	"ReverseStep+",
	"ConditionalBreakpoints+",
	"QPassSignals+",
	"QStartNoAckMode+",
	"error-message+",
	"augmented-libraries-svr4-read+",
	"qXfer:features:",
	"qXfer:auxv:",
	"qXfer:libraries-svr4:",
	"qXfer:exec-file:",
	"qXfer:threads:",
	"qXfer:siginfo:read",
};

int relay_open(struct relay *relay, struct error *error)
{
	if (relay->is_open)
		return 0;
	relay->is_open = true;
	return replayer_open(&relay->replayer, &relay->source, error);
}

void relay_close(struct relay *relay)
{
	if (relay->is_open)
		replayer_close(&relay->replayer);
	relay->is_open = relay->awaits_features = false;
}

static bool is_among(struct scanner packet, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (scan_packet_name(&packet, names[i]))
			return true;
	return false;
}

static bool is_travel_command(struct scanner hex)
{
	struct buffer command = { 0 };
	bool is = scan_hex_string(&hex, &command);
	struct scanner words = scanner_of_buffer(&command);

	is &= scan_equals(&words, "when") || scan_equals(&words, "time-travel status") ||
	      scan_literal(&words, "goto ");
	buffer_free(&command);
	return is;
}

bool relay_pass(struct relay *relay, struct scanner packet, struct link *link)
{
	struct scanner args = packet;
	bool is_command = scan_literal(&args, "qRcmd,");
	struct buffer reply = { 0 };
	struct error ignored;

	if (is_among(packet, answered_here, COUNT_OF(answered_here)))
		return false;
	if (is_command ? is_travel_command(args) : is_among(packet, passed, COUNT_OF(passed))) {
		relay->awaits_features = scan_literal(&args, "qSupported");
		remote_send(&relay->replayer.target.remote, packet.next, scanner_left(&packet),
			    &ignored);
		return true;
	}
	if (is_command)
		hex_encode_string(&reply, "A recording has these monitor commands: when, goto "
					  "MOMENT, time-travel status.\n");
	link_send(link, '$', &reply);
	buffer_free(&reply);
	return true;
}

void relay_interrupt(struct relay *relay)
{
	struct error ignored;

	remote_interrupt(&relay->replayer.target.remote, &ignored);
}

int relay_fd(const struct relay *relay)
{
	return relay->is_open ? relay->replayer.target.remote.fd : -1;
}

static void send_features(struct scanner all, struct link *link)
{
	struct buffer kept = { 0 };

	while (!scan_end(&all)) {
		struct scanner feature = scan_field(&all, ';');

		for (size_t i = 0; i < COUNT_OF(features); i++)
			if (scan_literal(&(struct scanner){ feature.next, feature.end },
					 features[i]))
				buffer_printf(&kept, "%s%.*s", kept.size > 0 ? ";" : "",
					      (int)scanner_left(&feature), feature.next);
	}
	link_send(link, '$', &kept);
	buffer_free(&kept);
}

int relay_take_replies(struct relay *relay, struct link *link, struct error *error)
{
	struct remote *remote = &relay->replayer.target.remote;
	int event;

	do {
		event = remote_next(remote, remote_deadline(REMOTE_DEFAULT_TIMEOUT), error);
		if (event == FRAME_PACKET && relay->awaits_features)
			send_features(remote_reply(remote), link);
		else if (event == FRAME_PACKET)
			link_send(link, '$', &remote->reply);
	} while (event >= 0 && remote->input_taken < remote->input.size);
	return MIN(event, 0);
}
