#include "server/tracepoint/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Writes each line of `lines` after `keyword`, and empties it. False if memory had run out. */
static bool put_lines(FILE *file, const char *keyword, struct buffer *lines)
{
	const char *text = buffer_string(lines);
	struct scanner rest = scanner_over(text, strlen(text));
	bool is_whole = !lines->failed;

	while (!scan_end(&rest)) {
		struct scanner line = scan_field(&rest, '\n');

		fprintf(file, "%s %.*s\n", keyword, (int)scanner_left(&line), line.next);
	}
	buffer_free(lines);
	return is_whole;
}

static bool put_definitions(FILE *file, const struct experiment *experiment)
{
	const struct arch *arch = experiment->arch;
	struct buffer description = { 0 }, status = { 0 }, variables = { 0 }, tracepoints = { 0 };
	bool is_whole;

	arch->describe(arch, experiment->register_count == arch->register_count, &description);
	experiment_describe_status(experiment, &status);
	variables_describe(&experiment->variables, &variables);
	array_for_each(each, &experiment->tracepoints) {
		const struct tracepoint *tracepoint = *each;

		tracepoint_describe(tracepoint, &tracepoints);
		buffer_printf(&tracepoints, "V%x:%" PRIx64 ":%" PRIx64 ":%" PRIx64 "\n",
			      tracepoint->id.number, tracepoint->id.address, tracepoint->hits,
			      tracepoint->bytes_collected);
	}
	fprintf(file, "\177TRACE0\nR %zx\n", experiment->frames.registers_size);
	is_whole = put_lines(file, "tdesc", &description);
	is_whole &= put_lines(file, "status", &status);
	is_whole &= put_lines(file, "tsv", &variables);
	is_whole &= put_lines(file, "tp", &tracepoints);
	fputc('\n', file);
	return is_whole;
}

static int put_all(FILE *file, const struct experiment *experiment)
{
	static const char last_frame[TRACEFRAME_HEADER_SIZE];
	struct scanner frames = frames_contents(&experiment->frames);

	if (!put_definitions(file, experiment))
		return -ENOMEM;
	fwrite(frames.next, 1, scanner_left(&frames), file);
	fwrite(last_frame, 1, sizeof(last_frame), file);
	return ferror(file) ? -errno : 0;
}

int trace_file_save(const struct experiment *experiment, const char *path, struct error *error)
{
	FILE *file;
	int fd, status;

	if (!experiment->space && experiment->end == RUN_NEVER_STARTED)
		return error_set(error, -ENOENT, "no trace has been run");
	/* Without O_NONBLOCK, a FIFO that nobody reads would stall the stub. */
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
	if (fd < 0)
		return error_system(error, -errno, "cannot create %s", path);
	if (!(file = fdopen(fd, "w"))) {
		close(fd);
		return -ENOMEM;
	}
	status = put_all(file, experiment);
	if (fclose(file) != 0 && status == 0)
		status = -errno;
	return status < 0 ? error_system(error, status, "cannot write %s", path) : 0;
}
