#include "client/debug/debuggee.h"

#include "client/capture/unwind.h"
#include "client/debug/recent_history.h"

static const struct piece *last_piece(const piece_list *pieces)
{
	return pieces->count > 0 ? &pieces->items[pieces->count - 1] : NULL;
}

static void take_history(struct debuggee_thread *thread, const struct recorded_thread *recorded,
			 const piece_list *pieces, unsigned execs)
{
	size_t first = array_lower_bound(pieces, piece, piece->execs < execs);

	thread->history = (struct recorded_thread){ .process = recorded->process,
						    .tid = recorded->tid,
						    .loss = recorded->loss,
						    .fault = recorded->fault };
	if (pieces != &recorded->pieces)
		thread->history.fault = (struct fault){ 0 };
	if (first == pieces->count)
		return;
	thread->history.pieces.items = pieces->items + first;
	thread->history.pieces.count = pieces->count - first;
}

static const struct region *find_region(void *map, addr_t address)
{
	return map ? code_map_find(map, address) : NULL;
}

/* The kernel saved the registers of the fault in the frame of the signal. */
static void return_to_fault(struct debuggee *debuggee, struct debuggee_thread *thread, addr_t pc)
{
	struct unwinder *unwinder =
		unwinder_open(&debuggee->snapshot, find_region, debuggee->process->snapshot_map);
	addr_t registers[MOST_GENERAL_REGISTERS];
	unsigned count = unwinder ? unwind_to_signal(unwinder, thread->state, pc, registers) : 0;

	for (unsigned i = 0; i < count; i++)
		buffer_add(&thread->fault_registers, &registers[i],
			   debuggee->snapshot.cpu->pointer_size);
	if (count > 0)
		thread->pc = pc;
	unwinder_close(unwinder);
}

/* A snapshot can be later than a thread's fault, where its main pieces end. */
static void join_history(struct debuggee *debuggee, struct debuggee_thread *thread,
			 const struct recorded_thread *recorded, unsigned execs)
{
	const struct fault *fault = &recorded->fault;
	bool ran_on;

	if (fault->kind == FAULT_SIGNAL && fault->pc != thread->pc &&
	    thread->fault_registers.size == 0)
		return_to_fault(debuggee, thread, fault->pc);
	ran_on = fault->kind != FAULT_NONE && fault->pc != thread->pc;
	take_history(thread, recorded, ran_on ? &recorded->later_pieces : &recorded->pieces, execs);
}

static unsigned count_execs(const struct debuggee *debuggee)
{
	unsigned execs = 0;

	array_for_each(thread, &debuggee->decoder.recording->threads)
		if ((*thread)->process == debuggee->process && (*thread)->pieces.count > 0)
			execs = MAX(execs, last_piece(&(*thread)->pieces)->execs);
	return execs;
}

static int compare_tids(const void *a, const void *b)
{
	struct debuggee_thread *const *left = a, *const *right = b;

	return order_of((uint64_t)(*left)->tid, (uint64_t)(*right)->tid);
}

static int index_threads(struct debuggee *debuggee, struct error *error)
{
	array_for_each(thread, &debuggee->threads)
		if (!array_push(&debuggee->by_tid, thread))
			return error_no_memory(error);
	array_sort(&debuggee->by_tid, compare_tids);
	return 0;
}

struct debuggee_thread *debuggee_find_thread(const struct debuggee *debuggee, pid_t tid)
{
	size_t index = array_lower_bound(&debuggee->by_tid, thread, (*thread)->tid < tid);

	return index < debuggee->by_tid.count && debuggee->by_tid.items[index]->tid == tid
		       ? debuggee->by_tid.items[index]
		       : NULL;
}

unsigned debuggee_pc_register(const struct debuggee *debuggee)
{
	const struct cpu *cpu = debuggee->snapshot.cpu;
	const struct abi *abi = abi_find(cpu->elf_machine, cpu->pointer_size);

	return abi_register(abi, frame_layout_of(abi)->pc)->remote;
}

static int add_saved_threads(struct debuggee *debuggee, struct error *error)
{
	unsigned execs = count_execs(debuggee);
	struct debuggee_thread *thread;
	int status = snapshot_open(&debuggee->snapshot, debuggee->process->snapshot, error);

	if (status < 0)
		return status;
	array_for_each(state, &debuggee->snapshot.threads) {
		struct debuggee_thread saved = { state->tid, state->name, .state = state,
						 .history.process = debuggee->process };

		if (!snapshot_register(&debuggee->snapshot, state, debuggee_pc_register(debuggee),
				       &saved.pc))
			return error_set(
				error, -EBADMSG,
				"the recording is damaged: thread %d has no registers in %s",
				state->tid, debuggee->process->snapshot->path);
		if (!array_push(&debuggee->threads, saved))
			return error_no_memory(error);
	}
	status = index_threads(debuggee, error);
	array_for_each(recorded, &debuggee->decoder.recording->threads)
		if ((*recorded)->process == debuggee->process &&
		    (thread = debuggee_find_thread(debuggee, (*recorded)->tid)))
			join_history(debuggee, thread, *recorded, execs);
	return status;
}

/* With no snapshot, a thread is shown where its history ends. */
static int add_traced_thread(struct debuggee *debuggee, const struct recorded_thread *recorded,
			     unsigned execs, struct error *error)
{
	const struct ending *ending = &debuggee->process->ending;
	struct debuggee_thread thread = { recorded->tid, recorded->name, .pc = recorded->fault.pc };
	int status = 0;

	take_history(&thread, recorded, &recorded->pieces, execs);
	if (thread.history.pieces.count == 0)
		return 0;
	debuggee->snapshot.cpu = last_piece(&recorded->pieces)->map->cpu;
	if (recorded->fault.kind == FAULT_NONE && ending->tid == thread.tid && ending->pc)
		thread.pc = ending->pc;
	else if (recorded->fault.kind == FAULT_NONE)
		status = recent_history_find_end(&debuggee->decoder, &thread, error);
	return status ?: array_push(&debuggee->threads, thread) ? 0 : error_no_memory(error);
}

static int add_traced_threads(struct debuggee *debuggee, struct error *error)
{
	unsigned execs = count_execs(debuggee);
	int status = 0;

	debuggee->snapshot.pid = debuggee->process->pid;
	array_for_each(recorded, &debuggee->decoder.recording->threads)
		if (status == 0 && (*recorded)->process == debuggee->process)
			status = add_traced_thread(debuggee, *recorded, execs, error);
	return status ?: index_threads(debuggee, error);
}

static void find_stop(struct debuggee *debuggee)
{
	struct recorded_process *process = debuggee->process;
	const struct recorded_thread *faulting = process->faulting_thread;

	debuggee->stopped =
		debuggee_find_thread(debuggee, faulting ? faulting->tid : process->ending.tid)
			?: debuggee->threads.items;
	if (faulting && faulting->fault.pc == debuggee->stopped->pc)
		debuggee->signal = faulting->fault.signal;
	else if (process->ending.kind == ENDING_SIGNAL)
		debuggee->signal = process->ending.value;
}

struct map_adder {
	struct layout *layout;
	bool *is_added; /* by the index of a map */
	struct error *error;
	int status;
};

static void add_map(struct map_adder *adder, const struct code_map *map, bool is_padded)
{
	if (!map || adder->status < 0 || adder->is_added[map->index])
		return;
	adder->is_added[map->index] = true;
	adder->status = layout_add_map(adder->layout, map, is_padded, adder->error);
}

/* Only the pieces that a software recorder kept have a count of instructions. */
static void add_newest_maps(struct map_adder *adder, const struct debuggee_thread *thread,
			    size_t most)
{
	const piece_list *pieces = &thread->history.pieces;

	for (size_t i = pieces->count; i-- > pieces->count - MIN(pieces->count, most);)
		add_map(adder, pieces->items[i].map, pieces->items[i].instructions > 0);
}

/* The newest code comes first. Only a snapshot can tell whether older code was still there. */
static int lay_out_code(struct debuggee *debuggee, struct error *error)
{
	struct map_adder adder = {
		&debuggee->layout,
		calloc(debuggee->decoder.recording->maps.count + 1, sizeof(bool)), error,
		layout_init(&debuggee->layout, &debuggee->snapshot, error)
	};

	if (!adder.is_added)
		return error_no_memory(error);
	add_newest_maps(&adder, debuggee->stopped, 1);
	add_map(&adder, debuggee->process->snapshot_map, false);
	array_for_each(thread, &debuggee->threads)
		add_newest_maps(&adder, thread, 1);
	array_for_each(thread, &debuggee->threads)
		add_newest_maps(&adder, thread, debuggee->layout.mappings.count > 0 ? SIZE_MAX : 0);
	free(adder.is_added);
	return adder.status;
}

/* Where threads ran different code at one address, the stopped thread's counts. */
static int gather_executed_code(struct debuggee *debuggee, struct error *error)
{
	int status = 0;

	if (!debuggee->layout.has_padded_copies)
		return 0;
	array_for_each(thread, &debuggee->threads)
		if (thread != debuggee->stopped)
			status = status ?: recent_history_gather_code(debuggee, thread, error);
	return status ?: recent_history_gather_code(debuggee, debuggee->stopped, error);
}

static const struct placed_image *find_program(const struct debuggee *debuggee)
{
	const struct piece *piece = last_piece(&debuggee->stopped->history.pieces);
	const struct code_map *map = piece ? piece->map : debuggee->process->snapshot_map;
	addr_t entry;

	if (snapshot_auxv_value(&debuggee->snapshot, AT_ENTRY, &entry))
		return layout_image_at(&debuggee->layout, entry);
	array_for_each(placed, &debuggee->layout.images)
		if (map && strcmp(placed->image->path, map->program) == 0)
			return placed;
	return NULL;
}

int debuggee_open(struct debuggee *debuggee, struct recording *recording,
		  struct recorded_process *process, uint64_t history_limit, struct error *error)
{
	int status;

	*debuggee = (struct debuggee){ .process = process,
				       .history_limit = history_limit,
				       .decoder = { recording, .code.is_bare = true } };
	if (process->replay.file) {
		debuggee->snapshot = (struct snapshot){ process->pid, .cpu = &cpu_x86_64 };
		return process->snapshot
			       ? snapshot_open(&debuggee->snapshot, process->snapshot, error)
			       : 0;
	}
	status = (process->snapshot ? add_saved_threads : add_traced_threads)(debuggee, error);
	if (status < 0)
		return status;
	if (!debuggee->threads.items)
		return error_set(error, -ENODATA,
				 "the recording has neither a snapshot nor a history of process %d",
				 process->pid);
	find_stop(debuggee);
	if ((status = lay_out_code(debuggee, error)) == 0)
		debuggee->program = find_program(debuggee);
	return status ?: gather_executed_code(debuggee, error);
}

void debuggee_close(struct debuggee *debuggee)
{
	decoder_free(&debuggee->decoder);
	layout_free(&debuggee->layout);
	array_for_each(thread, &debuggee->threads)
		buffer_free(&thread->fault_registers);
	array_free(&debuggee->threads);
	array_free(&debuggee->by_tid);
	snapshot_close(&debuggee->snapshot);
}
