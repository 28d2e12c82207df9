#include "server/translate/answer.h"

#include <sched.h>

#include "server/translate/translator.h"

enum {
	SPINS_FOR_ANSWER = 4000, /* some tens of microseconds */
	FRAGMENTS_IN_A_TURN = 16,
};

static struct translator *translator_of(struct service *service)
{
	return CONTAINER_OF(service, struct translator, service);
}

static uint32_t look_up(struct runner *runner, uint32_t question, addr_t target)
{
	struct cache *cache = &runner->translator->cache;

	if (question & ASK_SYSCALL)
		return 0;
	if (question & ASK_STALE)
		cache_drop_place(cache, target, question & ASK_INDIRECT);
	return cache_provide(cache, runner->thread->tid, target, question & ASK_INDIRECT);
}

/* Whatever cannot be translated is dealt with at a stop. */
static void answer(struct runner *runner)
{
	struct jit_area *area = runner->area.view;
	uint32_t offset = look_up(runner, __atomic_load_n(&area->question, __ATOMIC_RELAXED),
				  __atomic_load_n(&area->target, __ATOMIC_RELAXED));

	if (!offset) {
		thread_interrupt(runner->thread);
		return;
	}
	area->answer = runner->translator->cache.jit.base + offset;
	if (__atomic_exchange_n(&area->state, STATE_IDLE, __ATOMIC_SEQ_CST) == STATE_SLEEPING)
		futex_wake(&area->state);
}

static bool is_asking(const struct runner *runner)
{
	return runner->journal->is_lent && runner->thread->state == THREAD_RUNNING &&
	       !runner->thread->is_interrupting &&
	       __atomic_load_n(&runner->area.view->state, __ATOMIC_ACQUIRE) != STATE_IDLE;
}

static bool has_knock(const struct translator *translator)
{
	return __atomic_load_n(&translator->arena.door->knocked, __ATOMIC_SEQ_CST);
}

static bool answer_all(struct translator *translator)
{
	struct jit_door *door = translator->arena.door;
	struct runner *runner;

	if (!has_knock(translator))
		return false;
	door->stub_sleeps = 0;
	__atomic_store_n(&door->knocked, 0, __ATOMIC_SEQ_CST);
	DL_FOREACH(translator->runners, runner)
		if (is_asking(runner))
			answer(runner);
	return true;
}

static bool has_work_ahead(const struct translator *translator)
{
	return translator->space && translator->space->running > 0 && !translator->cache.is_full &&
	       translator->cache.ahead_done < translator->cache.ahead.count;
}

static bool run(struct service *service)
{
	struct translator *translator = translator_of(service);
	bool has_worked = false;

	for (int i = 0; i < FRAGMENTS_IN_A_TURN; i++) {
		if (!answer_all(translator) &&
		    !(has_work_ahead(translator) && cache_work_ahead(&translator->cache)))
			break;
		has_worked = true;
	}
	return has_worked;
}

static bool may_sleep(struct service *service)
{
	struct translator *translator = translator_of(service);

	if (has_work_ahead(translator))
		return false;
	__atomic_store_n(&translator->arena.door->stub_sleeps, 1, __ATOMIC_SEQ_CST);
	return !has_knock(translator);
}

void answers_init(struct translator *translator)
{
	cpu_set_t cpus;

	translator->service = (struct service){ .run = run, .may_sleep = may_sleep };
	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0 || CPU_COUNT(&cpus) > 1)
		translator->cache.source.header->spins = SPINS_FOR_ANSWER;
}
