#include "server/trace/history_document.h"

#include <endian.h>
#include <errno.h>
#include <unistd.h>

#include "btrace/encoder.h"
#include "server/history/code_image.h"
#include "server/history/reader.h"

enum {
	MOST_PIECES = 1024,
	MOST_CODE = 64 << 20, /* copied into the pieces before the newest */
	TIME_RESOLUTION = 2000,
	BUFFER_BYTES_PER_SAMPLED_WORD = 64,
};

struct finished_piece {
	struct buffer records;
	size_t code_size;
	struct finished_piece *prev, *next;
};

struct history_writer {
	struct reader reader;
	const struct history *history;
	ARRAY(const struct code_file *) files;
	struct finished_piece *pieces; /* oldest first */
	size_t piece_count, code_size;
	uint64_t fill; /* of the trace buffer, by all the pieces so far */
	bool has_dropped, failed;

	/* The piece being made. */
	struct encoder *encoder;
	struct trace trace;
	struct code_image image;
	struct buffer marks, times;
	uint64_t last_mark;
	addr_t start;
	uint64_t first_index, last_time;
	uint64_t skipped_index, skipped_time; /* of the newest time that was thinned out */
};

static void add_number(struct buffer *out, uint64_t number)
{
	number = htole64(number);
	buffer_add(out, &number, sizeof(number));
}

/* The caller adds the record's bytes. */
static void add_header(struct buffer *out, struct history_record header)
{
	add_number(out, header.type);
	add_number(out, header.size);
	for (size_t i = 0; i < COUNT_OF(header.values); i++)
		add_number(out, header.values[i]);
}

/* Frees `bytes`. */
static void add_record(struct buffer *out, struct history_record header, struct buffer *bytes)
{
	header.size = bytes->size;
	add_header(out, header);
	buffer_add(out, bytes->data, bytes->size);
	out->failed |= bytes->failed;
	buffer_free(bytes);
}

void history_list_write(const struct process_histories *process, struct buffer *out)
{
	struct history *history;

	add_header(out, (struct history_record){ RECORD_PROCESS, 0, { process->dropped } });
	DL_FOREACH(process->all, history) {
		const char *triple = history->arch->triple;
		struct buffer text = { 0 };

		if (history->kind == HISTORY_LIVE)
			history_update_name(history);
		buffer_printf(&text, "%.*s%c%s%c%s%c", (int)strcspn(triple, "-"), triple, 0,
			      history->name, 0, history->program ?: "", 0);
		add_record(out,
			   (struct history_record){ RECORD_HISTORY,
						    0,
						    { history->id, history->kind,
						      (uint64_t)history->tid, history->execs } },
			   &text);
	}
}

static struct history_writer *writer_of(struct reader *reader)
{
	return CONTAINER_OF(reader, struct history_writer, reader);
}

static void note_file(struct history_writer *writer, const struct code_file *file)
{
	array_for_each(known, &writer->files)
		if (*known == file)
			return;
	writer->failed |= !array_push(&writer->files, file);
}

static void add_regions(struct history_writer *writer, struct finished_piece *piece)
{
	code_region_list regions = { 0 };

	code_image_list(&writer->image, &regions);
	array_for_each(region, &regions) {
		const struct origin *origin = region->origin;
		struct range range = region->range;

		add_header(&piece->records,
			   (struct history_record){ RECORD_REGION,
						    region->is_copy ? range_size(range) : 0,
						    { range.start, range.end,
						      origin ? origin->file->id : 0,
						      origin ? range.start - origin->bias : 0 } });
		if (region->is_copy)
			code_image_copy(&writer->image, range, &piece->records);
		if (origin)
			note_file(writer, origin->file);
	}
	piece->code_size = piece->records.size;
	array_free(&regions);
}

static void add_trace(struct history_writer *writer, struct buffer *out)
{
	struct trace *trace = &writer->trace;

	array_for_each(block, &trace->blocks) {
		add_number(&trace->stream, block->begin);
		add_number(&trace->stream, block->end);
	}
	add_record(out,
		   (struct history_record){ RECORD_PIECE,
					    0,
					    { writer->start,
					      writer->reader.instructions - writer->first_index,
					      writer->last_mark } },
		   &trace->stream);
}

static void drop_oldest_piece(struct history_writer *writer)
{
	struct finished_piece *piece = writer->pieces;

	DL_DELETE(writer->pieces, piece);
	writer->piece_count--;
	writer->code_size -= piece->code_size;
	buffer_free(&piece->records);
	free(piece);
}

static void end_piece(struct history_writer *writer)
{
	struct finished_piece *piece = calloc(1, sizeof(*piece));
	int status = writer->encoder ? writer->encoder->close(writer->encoder) : -ENOMEM;

	writer->fill += trace_fill(&writer->trace);
	writer->has_dropped |= status > 0;
	while (!writer->history->start &&
	       (writer->piece_count == MOST_PIECES || writer->code_size > MOST_CODE))
		drop_oldest_piece(writer);
	if (piece) {
		add_regions(writer, piece);
		add_record(&piece->records, (struct history_record){ .type = RECORD_TIMES },
			   &writer->times);
		buffer_add(&piece->records, writer->marks.data, writer->marks.size);
		add_trace(writer, &piece->records);
		DL_APPEND(writer->pieces, piece);
		writer->piece_count++;
		writer->code_size += piece->code_size;
	}
	writer->failed |= status < 0 || !piece || piece->records.failed || writer->marks.failed ||
			  writer->image.failed;
	buffer_free(&writer->times);
	buffer_free(&writer->marks);
	trace_free(&writer->trace);
	code_image_clear(&writer->image);
}

static void begin_piece(struct history_writer *writer)
{
	const struct history *history = writer->history;

	writer->encoder = encoder_open(history->request.format, &writer->trace,
				       history->request.size, history->arch->pointer_size);
	writer->reader.sink = writer->encoder ? &writer->encoder->sink : NULL;
	writer->start = writer->reader.pc;
	writer->first_index = writer->reader.instructions;
}

static unsigned add_block(struct reader *reader, struct block *block)
{
	struct history_writer *writer = writer_of(reader);

	if (!code_image_add(&writer->image, block)) {
		reader_cut(reader);
		end_piece(writer);
		begin_piece(writer);
		code_image_add(&writer->image, block);
	}
	return block->count;
}

static void write_time(struct history_writer *writer, uint64_t index, uint64_t nanoseconds)
{
	writer->last_time = nanoseconds;
	add_number(&writer->times, index - writer->first_index);
	add_number(&writer->times, nanoseconds);
}

/*
 * Times that follow each other closely are thinned out. The last one before a wait is kept, or a
 * reader would spread the wait over the instructions that led up to it.
 */
static void add_time(struct reader *reader, uint64_t index, uint64_t nanoseconds)
{
	struct history_writer *writer = writer_of(reader);

	if (nanoseconds < writer->last_time + TIME_RESOLUTION) {
		writer->skipped_index = index;
		writer->skipped_time = nanoseconds;
		return;
	}
	if (writer->skipped_time >= writer->last_time &&
	    writer->skipped_index > writer->first_index &&
	    nanoseconds > writer->skipped_time + TIME_RESOLUTION)
		write_time(writer, writer->skipped_index, writer->skipped_time);
	write_time(writer, index, nanoseconds);
}

static void add_mark(struct reader *reader, uint64_t serial)
{
	struct history_writer *writer = writer_of(reader);

	writer->last_mark = serial;
	add_header(
		&writer->marks,
		(struct history_record){
			RECORD_MARK, 0, { serial, reader->instructions - writer->first_index } });
}

static void write_newest(struct history_writer *writer, const struct history *history,
			 uint64_t words)
{
	*writer = (struct history_writer){ .reader = { .journal = history->journal,
						       .check = add_block,
						       .on_time = add_time,
						       .on_mark = add_mark,
						       .pc = history->start },
					   .history = history };
	begin_piece(writer);
	reader_start(&writer->reader,
		     (struct bookmark){ history->journal->end - words, history->start });
	reader_finish(&writer->reader);
	end_piece(writer);
}

static void free_writer(struct history_writer *writer)
{
	while (writer->pieces)
		drop_oldest_piece(writer);
	array_free(&writer->files);
}

/*
 * Times and marks count from a piece's first instruction, so no encoder may drop the start of its
 * trace. The number of words that fill the buffer is estimated from a sample, and cut until it
 * fits.
 */
static void write_what_fits(struct history_writer *writer, const struct history *history)
{
	uint64_t size = history->request.size, held = journal_length(history->journal);
	uint64_t words = MIN(size / BUFFER_BYTES_PER_SAMPLED_WORD, held), most = held;

	for (;;) {
		write_newest(writer, history, words);
		if (writer->has_dropped || writer->fill > size)
			most = words - words / 4 - 1;
		else if (writer->failed || words >= most || writer->fill >= size / 4 * 3)
			return;
		words = MIN(words * (size / 8 * 7) / (writer->fill + 1) + 1, most);
		free_writer(writer);
	}
}

static void add_file(const struct code_file *file, struct buffer *out)
{
	struct buffer bytes = { 0 };
	bool is_image = file->contents.size > 0;

	buffer_printf(&bytes, "%s%c", file->path, 0);
	if (is_image)
		buffer_add(&bytes, file->contents.data, file->contents.size);
	else if (file->fd >= 0)
		buffer_printf(&bytes, "/proc/self/fd/%d%c", file->fd, 0);
	else
		buffer_printf(&bytes, "%s%c", file->path, 0);
	add_record(
		out,
		(struct history_record){ is_image ? RECORD_IMAGE : RECORD_FILE, 0, { file->id } },
		&bytes);
}

int history_write(const struct history *history, struct buffer *out)
{
	struct history_writer writer = { 0 };
	struct finished_piece *piece;

	if (history->journal)
		write_what_fits(&writer, history);
	array_for_each(file, &writer.files)
		add_file(*file, out);
	DL_FOREACH(writer.pieces, piece)
		buffer_add(out, piece->records.data, piece->records.size);
	if (!history->journal || history->journal->is_abandoned)
		add_header(out, (struct history_record){ .type = RECORD_LOSS });
	free_writer(&writer);
	return writer.failed ? -ENOMEM : buffer_status(out);
}
