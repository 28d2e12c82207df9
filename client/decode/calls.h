/*
 * The call tree of a history. It is rebuilt from branches alone, with no stack to look at.
 *
 * A history can start inside calls, which show only when they return. So it is decoded twice: the
 * first pass finds those, and the second can then open with them and give true depths.
 */
#pragma once

#include "client/decode/history.h"

enum call_kind {
	CALL_PLAIN,
	CALL_TAIL, /* by a jump; it ends together with its caller */
	CALL_INLINED,
	CALL_SIGNAL,
	CALL_RUNNING, /* it began before the history did */
	CALL_RESUMED, /* control came into its middle: longjmp, an exception, a coroutine */
};

struct call {
	enum call_kind kind;
	const struct inlined *inlined; /* the copy, if the function is an inlined one */
	struct place place;	       /* where it is first seen */
	struct source_line from;
	size_t depth;
};

struct call_sink {
	void (*enter)(struct call_sink *sink, const struct call *call);

	/* These may be NULL. */
	void (*leave)(struct call_sink *sink);
	void (*resume)(struct call_sink *sink,
		       const struct call *call); /* one that is still open */
	void (*ran)(struct call_sink *sink, const struct block *block, unsigned first, unsigned end,
		    size_t depth); /* maybe none of them; inside `depth` calls */
	void (*hit)(struct call_sink *sink, const struct hit *hit, size_t depth);

	/* Every call has been left by then. */
	void (*interrupt)(struct call_sink *sink, const struct history_break *cause);
	bool is_done;
};

/* A call that was running at the start of a section: a stretch of history between breaks. */
struct outer_call {
	size_t section;
	struct call call;
};

/* What the first pass leaves for the second. Starts zeroed. */
struct call_survey {
	ARRAY(struct outer_call) outer; /* by section, and innermost first */
	uint64_t events;	 /* how often the second will enter, resume, interrupt or hit */
	uint64_t opening_events; /* those that only tell where the history starts */
};

int calls_survey(struct decoder *decoder, const struct recorded_thread *thread,
		 struct history_position from, struct call_survey *survey, struct error *error);
void call_survey_free(struct call_survey *survey);

int calls_decode(struct decoder *decoder, const struct recorded_thread *thread,
		 struct history_position from, const struct call_survey *survey,
		 struct call_sink *sink, struct error *error);

/* Both passes, from the start. */
int calls_decode_all(struct decoder *decoder, const struct recorded_thread *thread,
		     struct call_sink *sink, struct error *error);

/* NULL if the function has no name. */
const char *call_title(const struct call *call);
