#include "client/export/hits.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/log.h"
#include "client/export/entry.h"

/* A probe's value must read back from JSON exactly, so it is not made printable if it is UTF-8. */
static void add_json_string(struct output *output, const char *text)
{
	json_t *string = json_string(text);
	char *spelling = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	if (spelling)
		output_add(output, spelling);
	else
		output_add_text(output, text);
	free(spelling);
	json_decref(string);
}

static void add_json_values(struct output *output, const struct hit *hit)
{
	const char *separator = "";

	output_add(output, "{");
	for (struct hit_value value = { 0 }; hit_next_value(hit, &value); separator = ",") {
		output_add(output, separator);
		output_add_text(output, value.name);
		output_add(output, ":");
		(value.kind == HIT_NUMBER ? output_add : add_json_string)(output, value.text);
	}
	output_add(output, "}");
}

/* Quotes are escaped, so that a string cannot be taken for further values. */
static void add_quoted(struct output *output, const char *text)
{
	struct buffer escaped = { 0 };

	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			buffer_add_char(&escaped, '\\');
		buffer_add_char(&escaped, *text);
	}
	output_add(output, "\"");
	output_add_text(output, buffer_string(&escaped));
	output_add(output, "\"");
	buffer_free(&escaped);
}

void hit_add_values(struct output *output, const struct hit *hit)
{
	if (output->is_json) {
		add_json_values(output, hit);
		return;
	}
	for (struct hit_value value = { 0 }; hit_next_value(hit, &value);) {
		output_add(output, " ");
		output_add_text(output, value.name);
		output_add(output, "=");
		(value.kind == HIT_STRING ? add_quoted : output_add_text)(output, value.text);
	}
}

/* Follows entry_begin(), and leaves a JSON object open. */
static void add_hit(struct output *output, const struct hit *hit)
{
	if (output->is_json) {
		output_add(output, ",\"address\":\"");
		output_add_hex(output, hit->address);
		output_add(output, "\",\"probe\":");
	}
	output_set_colour(output, COLOUR_NAME);
	output_add_text(output, hit_probe(hit));
	output_set_colour(output, COLOUR_NONE);
	output_add(output, output->is_json ? ",\"values\":" : "");
	hit_add_values(output, hit);
}

bool hit_write_entry(struct output *output, const struct hit *hit, size_t depth)
{
	entry_begin(output, "probe", hit->tid);
	if (!output->is_json) {
		entry_indent(output, depth);
		output_add(output, "[probe] ");
	}
	add_hit(output, hit);
	if (output->is_json)
		buffer_printf(&output->pending, ",\"depth\":%zu}", depth);
	return output_end_line(output);
}

static bool write_line(struct output *output, const struct hit *hit)
{
	entry_begin(output, "probe", hit->tid);
	if (!output->is_json)
		buffer_printf(&output->pending, "%d  ", hit->tid);
	add_hit(output, hit);
	output_add(output, output->is_json ? "}" : "");
	return output_end_line(output);
}

static int compare_hits(const void *a, const void *b)
{
	return order_of((*(const struct hit *const *)a)->sequence,
			(*(const struct hit *const *)b)->sequence);
}

int hits_write(struct output *output, const struct recorded_thread *const *threads, size_t count,
	       uint64_t last, struct error *error)
{
	ARRAY(const struct hit *) all = { 0 };
	bool has_memory = true;

	for (const struct recorded_thread *const *thread = threads; count-- > 0; thread++) {
		const hit_list *hits = &(*thread)->hits;

		for (size_t i = last && last < hits->count ? hits->count - last : 0;
		     i < hits->count; i++)
			has_memory = has_memory && array_push(&all, &hits->items[i]);
	}
	array_sort(&all, compare_hits);
	for (size_t i = 0; has_memory && i < all.count && write_line(output, all.items[i]); i++)
		continue;
	if (all.count == 0 && !output->is_json)
		log_notice("there are no hits: no --probe was given, or no thread got to one");
	array_free(&all);
	return has_memory ? 0 : error_no_memory(error);
}

void hits_tell_of_loss(const struct recording *recording)
{
	if (recording->lost_hits > 0)
		log_notice("warning: the probes filled their buffer, and up to %" PRIu64
			   " older hits were lost",
			   recording->lost_hits);
	if (recording->has_failed_probes)
		log_notice("warning: the stub stopped the probes after an error, so later hits are "
			   "missing");
}
