#include "client/replay/writes.h"

#include <inttypes.h>

#include "base/log.h"
#include "client/export/entry.h"
#include "client/probe/sample.h"
#include "client/replay/watched.h"

static void add_value(struct output *output, const struct watched *watched, const uint8_t *bytes)
{
	struct buffer text = { 0 };

	sample_add_memory(&text, watched->format,
			  scanner_over((const char *)bytes, range_size(watched->range)));
	if (!text.failed)
		(*text.data == HIT_NUMBER ? output_add : output_add_text)(output,
									  buffer_string(&text) + 1);
	buffer_free(&text);
}

static bool write_entry(struct output *output, const struct watched *watched,
			const struct recorded_write *write, struct place place)
{
	entry_begin(output, "write", write->tid);
	if (output->is_json) {
		buffer_printf(&output->pending, ",\"moment\":%" PRIu64, write->moment);
		entry_add_place_members(output, place_title(&place), &place);
		output_add(output, ",\"old\":");
	} else {
		buffer_printf(&output->pending, "moment %" PRIu64 "  thread %d  ", write->moment,
			      write->tid);
		entry_add_function(output, place_title(&place), &place);
		entry_add_source(output, " at ", place.source.line);
		output_set_colour(output, COLOUR_NONE);
		output_add(output, "  ");
	}
	add_value(output, watched, write->old);
	output_add(output, output->is_json ? ",\"new\":" : " -> ");
	add_value(output, watched, write->new);
	output_add(output, output->is_json ? "}" : "");
	return output_end_line(output);
}

static int write_entries(struct output *output, struct code *code, const struct watched *watched,
			 struct write_list *writes, const struct writes_query *query,
			 struct error *error)
{
	size_t count = 0;
	int status = 0;

	array_for_each(write, &writes->newest)
		if (!query->tid || write->tid == query->tid)
			writes->newest.items[count++] = *write;
	if (count == 0)
		log_notice("the history has no write to %s, at 0x%" PRIx64, query->text,
			   watched->range.start);
	if (writes->dropped > 0 && (!query->last || query->last > count))
		log_notice("warning: %" PRIu64
			   " older writes are left out; --before MOMENT lists them",
			   writes->dropped);
	for (size_t i = query->last ? count - MIN(count, query->last) : 0; i < count; i++) {
		const struct recorded_write *write = &writes->newest.items[i];

		if ((status = code_use(code, write->map, error)) < 0 ||
		    !write_entry(output, watched, write, code_place(code, write->pc)))
			break;
	}
	return status;
}

int writes_list(struct output *output, struct decoder *decoder, struct recorded_process *process,
		const struct writes_query *query, struct error *error)
{
	struct replay_source source = { decoder->recording, process, .timeout = REPLAYER_PATIENCE };
	struct write_list writes = { 0 };
	struct playback_request request = { .end = query->end, .writes = &writes };
	struct watched watched = { 0 };
	struct replayer replayer;
	struct code_map *map;
	int status = replayer_open(&replayer, &source, error)
			     ?: playback_read_code(&replayer, process, &map, error)
			     ?: watched_find(&replayer, process, map, query->text, &watched, error);

	request.watched = watched.range;
	status = status ?: playback_run(&replayer, process, &request, error);
	replayer_close(&replayer);
	status = status ?: write_entries(output, &decoder->code, &watched, &writes, query, error);
	array_free(&writes.newest);
	return status;
}
