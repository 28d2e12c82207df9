#include "client/replay/replayer.h"

#include "client/capture/local.h"
#include "protocol/codec.h"

enum {
	LARGEST_CHECKED = 256 << 20, /* past this, the stub's checks of what it reads are enough */
	LONGEST_EXIT = 2000,	     /* milliseconds */
};

/* The stub has a /proc/self of its own, and needs no working folder. */
static int add_path(struct buffer *packet, const struct stored_file *file, struct error *error)
{
	char *path = realpath(file->path, NULL);

	if (!path)
		return error_system(error, -errno, "cannot open %s", file->path);
	hex_encode_string(packet, path);
	free(path);
	return 0;
}

static int add_image(struct replayer *replayer, const struct replay_source *source,
		     struct image *image, struct error *error)
{
	const char *name =
		source->name_image ? source->name_image(source->context, image) : image->path;
	struct remote *remote = &replayer->target.remote;
	struct buffer packet = { 0 };
	struct scanner reply;
	struct image **slot;
	bool is_new;
	uint64_t id;
	int status =
		stored_file_check(image->binary, error) ?: add_path(&packet, image->binary, error);

	buffer_add_char(&packet, ',');
	hex_encode_string(&packet, name ?: "");
	status = status ?: remote_ask(remote, error, "QReplayImage:%s", buffer_string(&packet));
	buffer_free(&packet);
	if (status < 0)
		return status;
	reply = remote_reply(remote);
	if (!scan_hex(&reply, &id))
		return remote_bad_reply(remote, "QReplayImage", error);
	if (!(slot = image_fetcher_slot(&replayer->fetcher, UINT64_MAX, id, &is_new)))
		return error_no_memory(error);
	*slot = image;
	return 0;
}

int replayer_open(struct replayer *replayer, const struct replay_source *source,
		  struct error *error)
{
	const struct saved_history *replay = &source->process->replay;
	struct remote *remote = &replayer->target.remote;
	struct buffer path = { 0 };
	int status;

	*replayer = (struct replayer){
		.target = { .remote.fd = -1, .is_local = true, .pid = source->process->pid },
		.fetcher = { &replayer->target, source->recording }
	};
	status = local_start_replay_stub(remote, source->timeout, error);
	if (status == 0 && replay->file->size <= LARGEST_CHECKED)
		status = stored_file_check(replay->file, error);
	status = status
			 ?: remote_handshake(remote, "multiprocess+;swbreak+;xmlRegisters=i386",
					     error);
	array_for_each(image, &replay->images)
		status = status ?: add_image(replayer, source, *image, error);
	status = status ?: add_path(&path, replay->file, error)
		?: remote_order(remote, error, "vReplay:%s", buffer_string(&path));
	buffer_free(&path);
	return status;
}

void replayer_close(struct replayer *replayer)
{
	replayer->target.remote.timeout = LONGEST_EXIT;
	remote_close(&replayer->target.remote);
	buffer_free(&replayer->target.program);
	image_fetcher_forget(&replayer->fetcher);
}
