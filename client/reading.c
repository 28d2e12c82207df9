#include "client/reading.h"

#include "base/number.h"
#include "client/export/listing.h"

enum {
	OPTION_THREAD = 0x2000
};

static const struct argp_option options[] = {
	{ "thread", OPTION_THREAD, "TID", 0, "Only the thread with this id", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	struct reading *reading = state->input;
	uint64_t tid;

	switch (key) {
	case OPTION_THREAD:
		if (!number_parse(text, INT32_MAX, &tid) || tid == 0)
			argp_error(state, "--thread takes a thread's id, not '%s'", text);
		reading->tid = (pid_t)tid;
		return 0;
	case ARGP_KEY_ARG:
		if (reading->path)
			argp_error(state, "give only one recording");
		reading->path = text;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "give the folder of a recording");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp reading_argp = { .options = options, .parser = parse_option };

static int check_thread(const struct reading *reading, struct error *error)
{
	struct buffer known = { 0 };

	array_for_each(thread, &reading->recording.threads)
		if ((*thread)->tid == reading->tid)
			return 0;
	array_for_each(thread, &reading->recording.threads)
		buffer_printf(&known, " %d", (*thread)->tid);
	error_set(error, -ESRCH, "the recording has no thread %d; it has:%s", reading->tid,
		  buffer_string(&known));
	buffer_free(&known);
	return -ESRCH;
}

int reading_open(struct reading *reading, struct error *error)
{
	int status = recording_open(&reading->recording, reading->path, error);

	reading->decoder.recording = &reading->recording;
	reading->decoder.on_progress = listing_show_progress;
	return status == 0 && reading->tid ? check_thread(reading, error) : status;
}

void reading_close(struct reading *reading)
{
	decoder_free(&reading->decoder);
	recording_close(&reading->recording);
}
