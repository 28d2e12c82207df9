#include "client/replay/watched.h"

#include <ctype.h>
#include <inttypes.h>

#include "agent/agent.h"
#include "client/capture/unwind.h"
#include "client/debuginfo/elf_file.h"
#include "client/decode/system_code.h"
#include "client/probe/fetch.h"
#include "protocol/playback.h"

enum {
	STACK_READ = 256 << 10,
	MOST_FRAMES = 64,
};

struct search {
	struct target *target;
	const struct code_map *map;
	struct value_spec spec;
	struct watched *watched;
	struct error *error;

	addr_t registers[MOST_GENERAL_REGISTERS]; /* of the frame that is being tried */
	unsigned register_count;
};

static int read_memory(void *context, addr_t address, void *out, size_t size)
{
	struct search *search = context;
	struct buffer bytes = { 0 };
	int status =
		target_read_memory(search->target, range_at(address, size), &bytes, search->error);

	if (status == 0 && bytes.size == size)
		memcpy(out, bytes.data, size);
	else
		status = -EIO;
	buffer_free(&bytes);
	return status;
}

/* The rest, such as the thread pointer, are the same in every frame. */
static int read_register(void *context, unsigned number, uint64_t *value)
{
	struct search *search = context;

	if (number >= search->register_count)
		return target_read_register(search->target, number, value, search->error);
	*value = search->registers[number];
	return 0;
}

static int evaluate(struct search *search, const struct fetch *fetch)
{
	struct agent_env env = { search, read_memory, .read_register = read_register };
	struct buffer ended = { 0 };
	addr_t address;
	int status;

	if (fetch->state != FETCH_READY)
		return error_set(
			search->error, -EINVAL,
			"%s is %s at the fault, so it has no address to watch", search->spec.text,
			fetch->state == FETCH_OPTIMISED_OUT ? "optimised out" : "not in memory");
	buffer_add(&ended, fetch->term.code.data, fetch->term.code.size);
	buffer_add_char(&ended, AGENT_END);
	status = agent_run(&(struct agent_program){ (uint8_t *)ended.data, ended.size }, &env,
			   &address, search->error);
	buffer_free(&ended);
	if (status < 0)
		return error_set(search->error, -EINVAL,
				 "%s goes through a pointer that cannot be read at the fault",
				 search->spec.text);
	*search->watched = (struct watched){ range_at(address, fetch->size), fetch->format };
	return 0;
}

static int try_site(struct search *search, const struct binary *binary, const struct site *site)
{
	fetch_list fetches = { 0 };
	int status = fetch_locate(binary, site, &search->spec, &fetches, search->error)
			     ?: evaluate(search, fetches.items);

	array_for_each(fetch, &fetches)
		fetch_free(fetch);
	array_free(&fetches);
	return status;
}

/* Without debug information, a variable has only its symbol. */
static int try_symbol(struct search *search, const struct binary *binary)
{
	const struct value_spec *spec = &search->spec;
	uint64_t size;
	GElf_Sym symbol;

	if (spec->path.count > 0 || !binary_find_symbol(binary, spec->root, &symbol) ||
	    symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT)
		return -ESRCH;
	size = spec->bits ? spec->bits / 8 : symbol.st_size;
	*search->watched = (struct watched){ range_at(symbol.st_value + binary->bias, size),
					     size > sizeof(uint64_t) ? FORMAT_BYTES : spec->format ?: FORMAT_HEX };
	return 0;
}

/* Seeks the locals at `pc` unless that is zero, and then the globals. -ESRCH if there is none. */
static int try_region(struct search *search, const struct region *region, addr_t pc)
{
	struct module *module = image_module(region->image, search->error);
	function_list functions = { 0 };
	struct binary binary = { 0 };
	int status = -ESRCH;

	if (module && binary_open(&binary, module, search->error) == 0 &&
	    elf_file_bias(module->binary, region->offset, region->range, &binary.bias)) {
		binary.is_program = strcmp(region->image->path, search->map->program) == 0;
		if (pc)
			functions_at(module, pc - binary.bias, &functions);
		for (size_t i = functions.count; status == -ESRCH && i-- > 0;)
			status = try_site(
				search, &binary,
				&(struct site){ pc - binary.bias, .function = functions.items[i] });
		if (!pc && (status = try_site(search, &binary,
					      &(struct site){ .function.name = "" })) == -ESRCH)
			status = try_symbol(search, &binary);
	}
	array_free(&functions);
	binary_close(&binary);
	return status;
}

static const struct region *find_region(void *map, addr_t address)
{
	return code_map_find(map, address);
}

/* The C library's locals would hide the user's variables of the same names. */
static int try_frames(struct search *search, struct snapshot *snapshot,
		      const struct snapshot_thread *thread)
{
	struct unwinder *unwinder = unwinder_open(snapshot, find_region, (void *)search->map);
	int status = unwinder ? -ESRCH : error_no_memory(search->error);

	for (size_t i = 0; status == -ESRCH && i < MIN(thread->frames.count, (size_t)MOST_FRAMES);
	     i++) {
		const struct stack_frame *frame = &thread->frames.items[i];
		addr_t pc = frame->pc - (frame->kind == STACK_FRAME_CALLER);
		const struct region *region = code_map_find(search->map, pc);

		if (region && region->image && !is_system_file(region->image->path) &&
		    (search->register_count =
			     unwind_to_depth(unwinder, thread, i, search->registers)))
			status = try_region(search, region, pc);
	}
	unwinder_close(unwinder);
	return status;
}

/* The recording's snapshot has registers but no memory, so the stack comes from the history. */
static int try_stack(struct search *search, const struct recorded_process *process)
{
	pid_t tid = process->faulting_thread ? process->faulting_thread->tid
					     : process->ending.tid ?: process->pid;
	const struct snapshot_thread *thread = NULL;
	struct buffer stack = { 0 };
	struct snapshot snapshot;
	const struct abi *abi = abi_find(EM_X86_64, sizeof(addr_t));
	addr_t top = 0;
	int status = snapshot_open(&snapshot, process->snapshot, search->error);

	if (status == 0 && (thread = snapshot_find_thread(&snapshot, tid)))
		status = target_select(search->target, tid, search->error)
			?: target_read_register(search->target, abi_register(abi, abi->sp)->remote, &top, search->error)
			?: target_read_memory(search->target, range_at(top, STACK_READ), &stack, search->error);
	snapshot.memory.count = 0;
	if (status == 0 &&
	    !array_push(&snapshot.memory,
			(struct memory_span){ range_at(top, stack.size), (uint8_t *)stack.data }))
		status = error_no_memory(search->error);
	if (status == 0)
		status = thread ? try_frames(search, &snapshot, thread) : -ESRCH;
	snapshot_close(&snapshot);
	buffer_free(&stack);
	return status;
}

static int try_globals(struct search *search, bool in_program)
{
	int status = -ESRCH;

	array_for_each(region, &search->map->regions)
		if (status == -ESRCH && region->image &&
		    (strcmp(region->image->path, search->map->program) == 0) == in_program)
			status = try_region(search, region, 0);
	return status;
}

static int find_variable(struct search *search, const struct recorded_process *process)
{
	int status = -ESRCH;

	if (search->spec.source != SOURCE_VARIABLE)
		return error_set(search->error, -EINVAL, "--writes takes a variable or an address");
	if (process->snapshot)
		status = try_stack(search, process);
	if (status == -ESRCH)
		status = try_globals(search, true);
	if (status == -ESRCH)
		status = try_globals(search, false);
	return status != -ESRCH
		       ? status
		       : error_set(
				 search->error, status,
				 "there is no global '%s', and no local of that name in the calls "
				 "that are open at the fault",
				 search->spec.root);
}

/* What follows an address is the type of a value. */
static int parse_address(struct search *search, const char *text)
{
	struct buffer value = { 0 };
	char *rest;
	addr_t address = strtoull(text, &rest, 0);
	int status;

	buffer_printf(&value, "address%s", rest);
	status =
		*rest && *rest != ':'
			? error_set(search->error, -EINVAL, "'%s' is not an address", text)
			: value_spec_parse(&search->spec, scanner_of_buffer(&value), search->error);
	buffer_free(&value);
	*search->watched =
		(struct watched){ range_at(address, search->spec.bits / 8 ?: sizeof(addr_t)),
				  search->spec.format ?: FORMAT_HEX };
	return status;
}

int watched_find(struct replayer *replayer, const struct recorded_process *process,
		 const struct code_map *map, const char *text, struct watched *watched,
		 struct error *error)
{
	struct search search = { &replayer->target, map, .watched = watched, .error = error };
	int status = isdigit((unsigned char)*text)
			     ? parse_address(&search, text)
			     : value_spec_parse(&search.spec, scanner_of(text), error) ?: find_variable(&search, process);

	value_spec_free(&search.spec);
	if (status == 0 && watched->format == FORMAT_STRING)
		watched->format = FORMAT_BYTES;
	if (status == 0 && range_size(watched->range) - 1 >= PLAYBACK_MOST_WATCHED)
		return error_set(error, -E2BIG,
				 "%s has %" PRIu64
				 " bytes, and from 1 to %d can be watched; name a part of it",
				 text, range_size(watched->range), PLAYBACK_MOST_WATCHED);
	return status;
}
