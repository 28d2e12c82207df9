#include "server/process/fence.h"

#include <sys/mman.h>

#include "server/process/breakpoint.h"
#include "server/process/mappings.h"
#include "server/process/registers.h"
#include "server/process/step.h"

enum {
	STEPS_BEFORE_FENCE = 24, /* about what a fence costs to put up and take down */
	LARGEST_RANGE = 4096,
};

enum byte_use {
	BYTE_UNSEEN,
	BYTE_FIRST,
	BYTE_LATER
};

/* A walk over all the code that the thread can reach without leaving its range. */
struct survey {
	struct thread *thread;
	uint8_t use[LARGEST_RANGE + INSN_MAX_SIZE];
	ARRAY(addr_t) to_visit;
	ARRAY(addr_t) posts;
};

/* False if instructions overlap, as a breakpoint in one would then change another. */
static bool mark_bytes(struct survey *survey, const struct insn *insn)
{
	uint8_t *use = &survey->use[insn->address - survey->thread->wish.range.start];

	for (unsigned i = 0; i < MAX(insn->size, 1U); i++) {
		if (use[i] != BYTE_UNSEEN)
			return false;
		use[i] = i == 0 ? BYTE_FIRST : BYTE_LATER;
	}
	return insn_end(insn) <= survey->thread->wish.range.end;
}

static bool visit(struct survey *survey, addr_t address)
{
	struct range range = survey->thread->wish.range;
	struct step step;

	if (!range_contains(range, address))
		return array_push(&survey->posts, address);
	if (survey->use[address - range.start] == BYTE_FIRST)
		return true;
	step_decode(thread_space(survey->thread), address, &step);
	if (!mark_bytes(survey, &step.insn))
		return false;
	if (!step.is_known || step.insn.kind >= INSN_CALL)
		return array_push(&survey->posts, address);
	if (insn_has_target(&step.insn) && !array_push(&survey->to_visit, step.insn.target))
		return false;
	return step.insn.kind == INSN_JUMP || array_push(&survey->to_visit, insn_end(&step.insn));
}

/* The program cannot rewrite such code, and no other process sees our breakpoints in it. */
static bool is_private_code(const struct survey *survey)
{
	struct mapping mapping;

	if (mapping_find(survey->thread->tid, survey->thread->wish.range.start, &mapping) < 0 ||
	    (mapping.protection & PROT_WRITE) || mapping.is_shared)
		return false;
	array_for_each(post, &survey->posts)
		if (!range_contains(mapping.range, *post))
			return false;
	return true;
}

static bool put_up_posts(const struct survey *survey)
{
	struct thread *thread = survey->thread;

	if (!array_reserve(&thread->fence, survey->posts.count))
		return false;
	array_for_each(post, &survey->posts) {
		if (breakpoint_add(thread_space(thread), *post, BREAKPOINT_FENCE) < 0)
			return false;
		thread->fence.items[thread->fence.count++] = *post;
	}
	return true;
}

static bool put_up(struct thread *thread)
{
	struct survey survey = { .thread = thread };
	bool sound = array_push(&survey.to_visit, thread_pc(thread));

	while (sound && survey.to_visit.count > 0)
		sound = visit(&survey, survey.to_visit.items[--survey.to_visit.count]);
	sound = sound && is_private_code(&survey) && put_up_posts(&survey);
	if (!sound)
		fence_remove(thread);
	array_free(&survey.to_visit);
	array_free(&survey.posts);
	return sound;
}

bool fence_admits(struct thread *thread)
{
	if (thread->signal || thread->in_syscall || range_size(thread->wish.range) > LARGEST_RANGE)
		return false;
	if (!thread->is_fenced && ++thread->range_steps == STEPS_BEFORE_FENCE &&
	    range_contains(thread->wish.range, thread_pc(thread)) &&
	    !thread_will_restart_syscall(thread))
		thread->is_fenced = put_up(thread);
	return thread->is_fenced;
}

void fence_remove(struct thread *thread)
{
	array_for_each(post, &thread->fence)
		breakpoint_drop(thread_space(thread), *post, BREAKPOINT_FENCE);
	array_free(&thread->fence);
	thread->is_fenced = false;
	thread->range_steps = 0;
}
