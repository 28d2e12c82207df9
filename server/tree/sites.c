#include "server/tree/sites.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "protocol/maps_line.h"
#include "server/process/breakpoint.h"
#include "server/ptrace/mappings.h"
#include "server/trace/recorder.h"

enum {
	MOST_SANITIZER_CALLS =
		32 /* of one site; a sanitizer may be silent in a loop that calls it */
};

/* A build reuses inodes, so the key also says when the file was written. */
struct site_file {
	struct site_file_key {
		uint64_t device, inode, size, seconds, nanoseconds;
	} key;
	fault_site_list sites;
	UT_hash_handle hh;
};

struct search {
	struct site_files *files;
	struct member *member;
	struct thread *thread;
	struct range range;

	/* The first file that is new. */
	char path[PATH_MAX + 32];
	struct site_file_key key;
};

static bool is_file_of(const struct mapping *mapping, const char *path, struct site_file_key *key)
{
	struct stat file;

	if (stat(path, &file) < 0 || !S_ISREG(file.st_mode) || file.st_ino != mapping->inode)
		return false;
	*key = (struct site_file_key){ file.st_dev, file.st_ino, (uint64_t)file.st_size,
				       (uint64_t)file.st_ctim.tv_sec,
				       (uint64_t)file.st_ctim.tv_nsec };
	return true;
}

/* A program that has been deleted can still be opened as /proc/PID/exe. */
static bool find_file(struct search *search, const struct mapping *mapping)
{
	pid_t tid = search->thread->tracee.tid;

	snprintf(search->path, sizeof(search->path), "/proc/%d/root%s", tid, mapping->name);
	if (is_file_of(mapping, search->path, &search->key) ||
	    (maps_name_unescape(search->path) && is_file_of(mapping, search->path, &search->key)))
		return true;
	snprintf(search->path, sizeof(search->path), "/proc/%d/exe", tid);
	return is_file_of(mapping, search->path, &search->key);
}

/* A breakpoint instruction could be seen or copied, as valgrind does, so it is a last resort. */
static bool needs_breakpoints(const struct thread *thread)
{
	if (thread->engine && thread->engine->is_outer)
		return false;
	return !thread->recorder || !thread->recorder->type->sees_hook_points;
}

static void unwatch(struct member *member, struct space *space, struct range range)
{
	for (size_t i = member->sites.count; i-- > 0;) {
		const struct mapped_site *mapped = &member->sites.items[i];

		if (!range_contains(range, mapped->address))
			continue;
		space_remove_hook_point(space, mapped->address);
		if (mapped->is_inserted)
			breakpoint_drop(space, mapped->address, BREAKPOINT_HOOK_POINT);
		array_swap_remove(&member->sites, i);
	}
}

static void watch(struct member *member, struct thread *thread, struct mapped_site mapped)
{
	struct space *space = thread_space(thread);

	array_for_each(other, &member->sites)
		if (other->address == mapped.address)
			return;
	if (!array_reserve(&member->sites, 1) || !space_add_hook_point(space, mapped.address))
		return;
	mapped.is_inserted = needs_breakpoints(thread) &&
			     breakpoint_add(space, mapped.address, BREAKPOINT_HOOK_POINT) == 0;
	member->sites.items[member->sites.count++] = mapped;
}

/* True if the mapping's file is new. */
static bool visit(void *context, const struct mapping *mapping)
{
	struct search *search = context;
	struct site_file *file;

	if (!(mapping->protection & PROT_EXEC) || mapping->is_shared || *mapping->name != '/' ||
	    !range_overlaps(mapping->range, search->range) || !find_file(search, mapping))
		return false;
	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it misreads uthash */
	HASH_FIND(hh, search->files->known, &search->key, sizeof(search->key), file);
	if (!file)
		return true;
	array_for_each(site, &file->sites)
		if (site->offset - mapping->offset < range_size(mapping->range))
			watch(search->member, search->thread,
			      (struct mapped_site){
				      *site, mapping->range.start + site->offset - mapping->offset,
				      .inode = mapping->inode });
	return false;
}

bool sites_watch(struct site_files *files, struct member *member, struct thread *thread,
		 struct range range)
{
	struct search search = { files, member, thread, .range = range };
	struct mapping mapping;

	unwatch(member, thread_space(thread), range);
	if (range.start > 0)
		return mapping_find(thread->tracee.tid, range.start, &mapping) < 0 ||
		       !visit(&search, &mapping);
	return mappings_search(thread->tracee.tid, visit, &search) < 0;
}

static void withdraw_offer(struct site_files *files)
{
	if (files->offered && files->offered_fd >= 0)
		close(files->offered_fd);
	files->offered = NULL;
}

/* A file that cannot be opened, or that the client does not answer for, has no sites. */
int sites_offer_file(struct site_files *files, struct member *member, struct thread *thread)
{
	struct search search = { files, member, thread, .range = range_at(0, UINT64_MAX) };

	do {
		struct site_file *file;

		withdraw_offer(files);
		if (mappings_search(thread->tracee.tid, visit, &search) < 0)
			return -ENOENT;
		if (!(file = calloc(1, sizeof(*file))))
			return -ENOMEM;
		file->key = search.key;
		HASH_ADD(hh, files->known, key, sizeof(file->key), file);
		if (!HASH_ADDED(file)) {
			free(file);
			return -ENOMEM;
		}
		files->offered = file;
		files->offered_fd = file_open(O_RDONLY | O_NONBLOCK, "%s", search.path);
	} while (files->offered_fd < 0);
	return files->offered_fd;
}

int sites_learn(struct site_files *files, fault_site_list sites)
{
	if (!files->offered) {
		array_free(&sites);
		return -EINVAL;
	}
	files->offered->sites = sites;
	withdraw_offer(files);
	return 0;
}

/* A vfork child runs in memory that is watched already. */
void sites_inherit(struct member *child, const struct member *parent, struct thread *thread)
{
	if (thread_space(thread) != thread_space(thread->parent))
		array_for_each(mapped, &parent->sites)
			watch(child, thread, *mapped);
	else if (array_reserve(&child->sites, parent->sites.count))
		array_for_each(mapped, &parent->sites)
			child->sites.items[child->sites.count++] = *mapped;
}

/* The file may have been unmapped since, and other code put in its place. */
const struct fault_site *sites_find(struct member *member, struct thread *thread)
{
	addr_t pc = thread_pc(thread);
	struct mapping mapping;

	array_for_each(mapped, &member->sites) {
		if (mapped->address != pc)
			continue;
		if ((mapped->site.kind != FAULT_SANITIZER ||
		     ++mapped->calls <= MOST_SANITIZER_CALLS) &&
		    mapping_find(thread->tracee.tid, pc, &mapping) == 0 &&
		    mapping.inode == mapped->inode &&
		    pc - mapping.range.start + mapping.offset == mapped->site.offset)
			return &mapped->site;
		unwatch(member, thread_space(thread), range_at(pc, 1));
		break;
	}
	return NULL;
}

void site_files_free(struct site_files *files)
{
	withdraw_offer(files);
	hash_drain(file, files->known) {
		array_free(&file->sites);
		free(file);
	}
}
