#include "server/saved/recordings.h"

#include "server/travel/capture.h"
#include "server/travel/log.h"
#include "server/travel/members.h"
#include "server/travel/recorder.h"

struct tree_recording *recordings_find(const struct recordings *recordings, pid_t pid)
{
	struct tree_recording *found;

	HASH_FIND_INT(recordings->all, &pid, found);
	return found;
}

static struct tree_recording *entry_of(const struct recordings *recordings,
				       const struct thread *thread)
{
	struct tree_recording *entry = recordings_find(recordings, thread->pid);

	return entry && member_of(thread) && member_of(thread)->recording == &entry->recording
		       ? entry
		       : NULL;
}

static void free_entry(struct tree_recording *entry)
{
	members_dismiss(&entry->recording);
	buffer_free(&entry->recording.notices);
	save_free(&entry->save);
	free(entry);
}

static void remove_entry(struct tree_recording *entry)
{
	HASH_DEL(entry->owner->all, entry);
	free_entry(entry);
}

/*
 * The snapshots are the program's children. Were they orphaned, they would stay as zombies in a
 * container whose first process reaps none.
 */
static void abandon_unless_wanted(struct tree_recording *entry, struct thread *thread,
				  bool is_signal, int value)
{
	const struct tree *tree = entry->owner->tree;

	if (tree_would_keep(tree, entry->pid, is_signal, value) ||
	    (entry->pid == tree->root && entry->owner->has_failure))
		return;
	capture_drop_all(&entry->recording, thread);
	entry->recording.is_abandoned = true;
}

static void before_exit(struct travel_thread *member, int status)
{
	abandon_unless_wanted(CONTAINER_OF(member->recording, struct tree_recording, recording),
			      member->thread, false, status);
}

static void on_signal(void *context, struct thread *thread)
{
	struct recordings *recordings = context;
	struct tree_recording *entry = entry_of(recordings, thread);
	const struct member *member = tree_find(recordings->tree, thread->pid);

	if (entry && member && member->ending.is_known && member->ending.is_signal &&
	    thread->event.kind == EVENT_NONE)
		abandon_unless_wanted(entry, thread, true, member->ending.value);
}

/* A history may take what the others leave, and in any case an equal share. */
static void choose_limit(struct recording *recording)
{
	const struct recordings *all =
		CONTAINER_OF(recording, struct tree_recording, recording)->owner;
	uint64_t left = all->settings.total_limit, count = 1;

	for (const struct tree_recording *other = all->all; other; other = other->hh.next)
		if (&other->recording != recording) {
			left -= MIN(left, other->recording.timeline.size);
			count++;
		}
	recording->timeline.limit =
		MIN(all->settings.limit, MAX(left, all->settings.total_limit / count));
}

static struct tree_recording *add_entry(struct recordings *recordings, pid_t pid)
{
	struct tree_recording *entry = recordings_find(recordings, pid);

	if (entry && entry->recording.process)
		return NULL;
	if (entry)
		remove_entry(entry);
	if (!(entry = calloc(1, sizeof(*entry))))
		return NULL;
	entry->pid = pid;
	entry->owner = recordings;
	entry->recording.timeline.limit = recordings->settings.limit;
	entry->recording.shuffles = recordings->settings.shuffles;
	entry->recording.cpu_level = recordings->settings.cpu_level;
	entry->recording.is_portable = entry->recording.is_quiet = true;
	entry->recording.before_exit = before_exit;
	entry->recording.choose_limit = choose_limit;
	HASH_ADD_INT(recordings->all, pid, entry);
	if (HASH_ADDED(entry))
		return entry;
	free(entry);
	return NULL;
}

/* A process that cannot be recorded runs on without, and the client hears why if it fails. */
static void start(struct tree_recording *entry, struct process *process)
{
	struct error error;

	if (recorder_start(&entry->recording, process, &error) < 0)
		recording_say(&entry->recording, "%s", error.text);
}

/* A vfork child has its parent's memory, and so is recorded only from its exec. */
static void on_birth(void *context, struct thread *thread)
{
	struct recordings *recordings = context;
	struct tree_recording *parent = recordings_find(recordings, thread->parent->pid), *entry;

	if (thread->pid == thread->parent->pid) {
		if (entry_of(recordings, thread->parent))
			recorder_on_thread_born(&parent->recording, thread);
		return;
	}
	if (!parent || parent->is_forgotten || !(entry = add_entry(recordings, thread->pid)) ||
	    thread_space(thread) == thread_space(thread->parent))
		return;
	if (parent->recording.workspace.is_open)
		entry->recording.inherited = workspace_half(&parent->recording.workspace, true);
	start(entry, thread->process);
}

static void on_new_program(void *context, struct thread *thread)
{
	struct tree_recording *entry = recordings_find(context, thread->pid);

	if (!entry || entry->is_forgotten)
		return;
	save_free(&entry->save);
	entry->recording.last_notice.text[0] = '\0';
	if (!entry->recording.process)
		start(entry, thread->process);
}

static void on_exiting(void *context, struct thread *thread)
{
	struct tree_recording *entry = entry_of(context, thread);

	if (entry && !entry->recording.is_abandoned)
		save_note_name(&entry->save, thread->tracee.tid);
}

static void on_leaving(void *context, struct thread *thread)
{
	struct tree_recording *entry = entry_of(context, thread);

	if (!entry)
		return;
	if (thread->process->is_leaving)
		recording_say(&entry->recording, "it was let go");
	recorder_on_thread_leaving(&entry->recording, thread);
	if (entry->is_forgotten && !entry->recording.process)
		remove_entry(entry);
}

static void forget(void *context, pid_t pid)
{
	struct tree_recording *entry = recordings_find(context, pid);

	if (entry && entry->recording.process)
		entry->is_forgotten = true;
	else if (entry)
		remove_entry(entry);
}

/* The tree decides how to watch a process's fault sites by whether it has an engine. */
struct recordings *recordings_create(struct tree *tree)
{
	struct recordings *recordings = calloc(1, sizeof(*recordings));
	struct tracer_hooks *hooks = &tree->tracer->hooks;

	if (!recordings)
		return NULL;
	recordings->tree = tree;
	hook_add_first(&hooks->thread_born, &recordings->hooks[0], on_birth, recordings);
	hook_add_first(&hooks->new_program, &recordings->hooks[1], on_new_program, recordings);
	hook_add(&hooks->thread_leaving, &recordings->hooks[2], on_leaving, recordings);
	hook_add(&hooks->signal_stop, &recordings->hooks[3], on_signal, recordings);
	hook_add(&hooks->thread_exiting, &recordings->hooks[4], on_exiting, recordings);
	tree->on_forget = forget;
	tree->context = recordings;
	return recordings;
}

void recordings_free(struct recordings *recordings)
{
	if (recordings)
		hash_drain(entry, recordings->all)
			free_entry(entry);
	free(recordings);
}

int recordings_start(struct recordings *recordings, struct process *root,
		     struct recording_settings settings, struct error *error)
{
	struct tree_recording *entry;

	recordings->settings = settings;
	recordings->has_failure = false;
	if (!(entry = add_entry(recordings, root->pid)))
		return error_set(error, -EBUSY, "it is being recorded already");
	return recorder_start(&entry->recording, root, error);
}
