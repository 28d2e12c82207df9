/*
 * libdwfl is asked for one frame at a time, because it stops where crashes are common: at a call
 * through a wild pointer, and at a signal trampoline that has no call frame information.
 */
#include "client/capture/unwind.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "client/debuginfo/elf_file.h"
#include "client/debuginfo/go_table.h"

enum {
	MOST_FRAMES = 1 << 20,
	LARGEST_GUESSED_FRAME = 2048,
	ANY_TID = 1,
};

struct cursor {
	Dwarf_Word registers[MOST_GENERAL_REGISTERS];
	bool is_interrupted; /* the PC is no return address */
};

struct unwinder {
	const struct snapshot *snapshot;
	const struct abi *abi;
	const struct frame_layout *layout;
	region_finder *find;
	void *context;
	mapping_list mappings;
	Dwfl *dwfl;
	bool is_attached;
	struct go_table *go_table; /* of the first module that has one */
	addr_t go_bias;

	struct cursor cursor;
	unsigned frames_seen; /* in this call of libdwfl's */

	/* A recursion asks about one return address many times. */
	addr_t plain_return_address;
};

static addr_t cursor_pc(const struct unwinder *unwinder)
{
	return unwinder->cursor.registers[unwinder->layout->pc];
}

/* A call can be the last instruction of its function. */
static addr_t cursor_instruction(const struct unwinder *unwinder)
{
	return cursor_pc(unwinder) - !unwinder->cursor.is_interrupted;
}

static Dwarf_Word *cursor_sp(struct unwinder *unwinder)
{
	return &unwinder->cursor.registers[unwinder->abi->sp];
}

/* Pointer authentication puts a signature in the top bits of a return address. */
static void return_to(struct unwinder *unwinder, addr_t address)
{
	unwinder->cursor.registers[unwinder->layout->pc] =
		address & UINT64_MAX >> (64 - unwinder->abi->code_address_bits);
	unwinder->cursor.is_interrupted = false;
}

static pid_t next_thread(Dwfl *dwfl UNUSED, void *unwinder, void **thread)
{
	bool is_first = !*thread;

	*thread = unwinder;
	return is_first ? ANY_TID : 0;
}

static bool read_word(Dwfl *dwfl UNUSED, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	const struct unwinder *unwinder = context;

	return snapshot_read_word(unwinder->snapshot, address, word);
}

/* Where a link register holds the return address, libdwfl has no column for the PC. */
static unsigned column_count(const struct unwinder *unwinder)
{
	return (unsigned)unwinder->layout->pc + (unwinder->abi->link == ABI_NO_REGISTER);
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct unwinder *unwinder = context;

	dwfl_thread_state_register_pc(thread, cursor_instruction(unwinder));
	return dwfl_thread_state_registers(thread, 0, column_count(unwinder),
					   unwinder->cursor.registers);
}

/* Only .debug_frame is wanted, and libdwfl would inflate every section to look for it. */
static int find_debug_file(Dwfl_Module *module UNUSED, void **image_pointer,
			   const char *name UNUSED, Dwarf_Addr base UNUSED, const char *path UNUSED,
			   const char *link UNUSED, GElf_Word checksum UNUSED, char **found UNUSED)
{
	const struct image *image = *image_pointer;
	GElf_Shdr header;

	*image_pointer = NULL; /* a second call is for the supplement */
	if (!image || !image->module.debug ||
	    !elf_file_section(image->module.debug, ".debug_frame", &header))
		return -1;
	return MAX(file_open(O_RDONLY, "%s", image->debug->path), -1);
}

struct unwinder *unwinder_open(const struct snapshot *snapshot, region_finder *find, void *context)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debug_file };
	const struct abi *abi = abi_find(snapshot->cpu->elf_machine, snapshot->cpu->pointer_size);
	struct unwinder *unwinder = malloc(sizeof(*unwinder));

	if (!unwinder)
		return NULL;
	*unwinder = (struct unwinder){ snapshot, abi,	  frame_layout_of(abi),
				       find,	 context, .dwfl = dwfl_begin(&callbacks) };
	if (unwinder->dwfl && snapshot_list_mappings(snapshot, &unwinder->mappings))
		return unwinder;
	unwinder_close(unwinder);
	return NULL;
}

void unwinder_close(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	array_free(&unwinder->mappings);
	go_table_close(unwinder->go_table);
	dwfl_end(unwinder->dwfl);
	free(unwinder);
}

/* Generated code has no region, unless it is in the history. */
static bool is_code(const struct unwinder *unwinder, addr_t address)
{
	const struct maps_line *mapping = mapping_list_find(&unwinder->mappings, address);

	return unwinder->find(unwinder->context, address) ||
	       (mapping && (mapping->protection & PROT_EXEC));
}

static bool knows_module_at(const struct unwinder *unwinder, addr_t address)
{
	Dwfl_Module *module = dwfl_addrmodule(unwinder->dwfl, address);
	struct range range = { 0 };

	if (module)
		dwfl_module_info(module, NULL, &range.start, &range.end, NULL, NULL, NULL, NULL);
	return range_contains(range, address);
}

static bool report_module(struct unwinder *unwinder, const struct region *region)
{
	static const Dwfl_Thread_Callbacks callbacks = { .next_thread = next_thread,
							 .memory_read = read_word,
							 .set_initial_registers = set_registers };
	struct error ignored;
	struct module *module = image_module(region->image, &ignored);
	Dwfl_Module *reported;
	void **image_pointer;
	addr_t bias;

	if (!module || !elf_file_bias(module->binary, region->offset, region->range, &bias))
		return false;
	if (!unwinder->go_table && (unwinder->go_table = go_table_open(module->binary)))
		unwinder->go_bias = bias;
	dwfl_report_begin_add(unwinder->dwfl);
	reported = dwfl_report_elf(unwinder->dwfl, module->name, region->image->binary->path, -1,
				   bias, true);
	dwfl_report_end(unwinder->dwfl, NULL, NULL);
	if (!reported)
		return false;
	dwfl_module_info(reported, &image_pointer, NULL, NULL, NULL, NULL, NULL, NULL);
	*image_pointer = region->image;
	if (!unwinder->is_attached)
		unwinder->is_attached = dwfl_attach_state(unwinder->dwfl, module->binary, ANY_TID,
							  &callbacks, unwinder);
	return true;
}

/* A register that the callee's rules leave out is taken to be unchanged. */
static int take_caller(Dwfl_Frame *frame, void *context)
{
	struct unwinder *unwinder = context;
	Dwarf_Word value;

	if (unwinder->frames_seen++ == 0)
		return DWARF_CB_OK;
	for (unsigned i = 0; i < column_count(unwinder); i++)
		if (dwfl_frame_reg(frame, i, &value) == 0)
			unwinder->cursor.registers[i] = value;
	return_to(unwinder, dwfl_frame_pc(frame, &value, NULL) ? value : 0);
	return DWARF_CB_ABORT;
}

static bool step_by_cfi(struct unwinder *unwinder)
{
	unwinder->frames_seen = 0;
	dwfl_getthread_frames(unwinder->dwfl, ANY_TID, take_caller, unwinder);
	return unwinder->frames_seen > 1;
}

/* For generated or stripped code. On every CPU the return address follows the saved frame pointer.
 */
static bool step_by_frame_pointer(struct unwinder *unwinder)
{
	Dwarf_Word *pointer = &unwinder->cursor.registers[unwinder->layout->frame_pointer];
	addr_t record = *pointer, size = unwinder->abi->word_size, caller;

	if (!snapshot_read_word(unwinder->snapshot, record + size, &caller) ||
	    !snapshot_read_word(unwinder->snapshot, record, pointer))
		return false;
	*cursor_sp(unwinder) = record + 2 * size;
	return_to(unwinder, caller);
	return true;
}

/* With a link register, a function that takes any stack saves that at the bottom, as Go's do. */
static bool step_by_frame_size(struct unwinder *unwinder, uint32_t size)
{
	const struct abi *abi = unwinder->abi;
	bool has_link = abi->link != ABI_NO_REGISTER;
	addr_t caller;

	if (has_link && size == 0)
		caller = unwinder->cursor.registers[abi->link];
	else if (!snapshot_read_word(unwinder->snapshot,
				     *cursor_sp(unwinder) + (has_link ? 0 : size), &caller))
		return false;
	*cursor_sp(unwinder) += size + abi_bare_frame_size(abi);
	return_to(unwinder, caller);
	return true;
}

static bool step_out_of_signal(struct unwinder *unwinder, const struct signal_frame_layout *signal)
{
	addr_t saved = *cursor_sp(unwinder) + signal->registers_offset;

	for (int i = 0; i <= unwinder->layout->pc; i++)
		if (!snapshot_read_word(unwinder->snapshot,
					saved + signal->slots[i] * unwinder->abi->word_size,
					&unwinder->cursor.registers[i]))
			return false;
	unwinder->cursor.is_interrupted = true;
	return true;
}

static const struct signal_frame_layout *find_trampoline(struct unwinder *unwinder, addr_t pc)
{
	const struct frame_layout *layout = unwinder->layout;
	uint8_t code[LONGEST_TRAMPOLINE] = { 0 };
	const struct region *region;
	ssize_t size = 0;
	int fd;

	if (pc == unwinder->plain_return_address ||
	    !(region = unwinder->find(unwinder->context, pc)) || !region->image)
		return NULL;
	if ((fd = file_open(O_RDONLY, "%s", region->image->binary->path)) >= 0) {
		size = pread(fd, code, sizeof(code),
			     (off_t)(region->offset + (pc - region->range.start)));
		close(fd);
	}
	for (size_t i = 0; i < COUNT_OF(layout->signal_frames); i++) {
		const struct signal_frame_layout *signal = &layout->signal_frames[i];

		if (signal->slots && size >= signal->trampoline_size &&
		    memcmp(code, signal->trampoline, signal->trampoline_size) == 0)
			return signal;
	}
	unwinder->plain_return_address = pc;
	return NULL;
}

static bool has_rules_in(Dwarf_CFI *(*find_table)(Dwfl_Module *module, Dwarf_Addr *bias),
			 Dwfl_Module *module, addr_t address)
{
	Dwarf_Frame *rules;
	Dwarf_Addr bias;
	Dwarf_CFI *table = find_table(module, &bias);

	if (!table || dwarf_cfi_addrframe(table, address - bias, &rules) != 0)
		return false;
	free(rules);
	return true;
}

static bool has_cfi(struct unwinder *unwinder, addr_t address)
{
	Dwfl_Module *module = dwfl_addrmodule(unwinder->dwfl, address);

	return has_rules_in(dwfl_module_eh_cfi, module, address) ||
	       has_rules_in(dwfl_module_dwarf_cfi, module, address);
}

/* Go's own table survives stripping, and knows the calls that its runtime fakes. */
static bool step_by_go_table(struct unwinder *unwinder, struct go_frame frame)
{
	bool has_moved = !frame.is_outermost && step_by_frame_size(unwinder, frame.size);

	unwinder->cursor.is_interrupted = frame.is_injected;
	if (has_moved && frame.is_injected && unwinder->abi->link != ABI_NO_REGISTER) {
		/* The handler pushed the link register, to put the interrupted PC there. */
		has_moved = snapshot_read_word(unwinder->snapshot, *cursor_sp(unwinder),
					       &unwinder->cursor.registers[unwinder->abi->link]);
		*cursor_sp(unwinder) += 2 * unwinder->abi->word_size;
	}
	return has_moved;
}

/*
 * `*is_guess` tells that no table vouches for the step. A return address that is
 * the very start of a function was put there by makecontext(), and is the end of its stack.
 */
static bool move_to_caller(struct unwinder *unwinder, bool *is_guess)
{
	addr_t address = cursor_instruction(unwinder);
	const struct region *region = unwinder->find(unwinder->context, address);
	bool has_module = region && region->image &&
			  (knows_module_at(unwinder, address) || report_module(unwinder, region));
	struct go_frame frame;

	*is_guess = false;
	if (!region &&
	    !is_code(unwinder, address)) /* a call that went to no code has made no frame */
		return step_by_frame_size(unwinder, 0);
	if (unwinder->go_table &&
	    go_table_frame(unwinder->go_table, address - unwinder->go_bias, &frame))
		return step_by_go_table(unwinder, frame);
	if (has_module && has_cfi(unwinder, address))
		return step_by_cfi(unwinder);
	*is_guess = true;
	return !(has_module && has_cfi(unwinder, cursor_pc(unwinder))) &&
	       step_by_frame_pointer(unwinder);
}

/*
 * Only the innermost function can have taken no stack, and what it returns to must be code. A frame
 * pointer can lead to another stack, and all that lies between the two is then no part of a frame.
 */
static bool step(struct unwinder *unwinder, struct range *stack)
{
	bool is_innermost = unwinder->cursor.is_interrupted, is_guess;

	if (!move_to_caller(unwinder, &is_guess) ||
	    *cursor_sp(unwinder) < stack->start + !is_innermost ||
	    !(is_code(unwinder, cursor_instruction(unwinder)) ||
	      find_trampoline(unwinder, cursor_pc(unwinder))))
		return false;
	if (!is_guess || *cursor_sp(unwinder) - stack->start <= LARGEST_GUESSED_FRAME)
		stack->end = *cursor_sp(unwinder);
	return true;
}

static bool start_at(struct unwinder *unwinder, const struct snapshot_thread *thread)
{
	unwinder->cursor.is_interrupted = true;
	for (int i = 0; i <= unwinder->layout->pc; i++)
		if (!snapshot_register(unwinder->snapshot, thread,
				       abi_register(unwinder->abi, i)->remote,
				       &unwinder->cursor.registers[i]))
			return false;
	return true;
}

/* Describes the frame at the cursor, and moves on. False if that frame is the last. */
static bool leave_frame(struct unwinder *unwinder, struct unwound_frame *left)
{
	const struct signal_frame_layout *signal = find_trampoline(unwinder, cursor_pc(unwinder));

	left->frame.pc = cursor_pc(unwinder);
	left->stack = range_at(*cursor_sp(unwinder), signal ? signal->size : 0);
	if (signal) {
		left->frame.kind = STACK_FRAME_SIGNAL_RETURN;
		return step_out_of_signal(unwinder, signal);
	}
	left->frame.kind =
		unwinder->cursor.is_interrupted ? STACK_FRAME_INTERRUPTED : STACK_FRAME_CALLER;
	return step(unwinder, &left->stack);
}

bool unwind_thread(struct unwinder *unwinder, const struct snapshot_thread *thread,
		   unwound_frame_list *frames)
{
	struct unwound_frame next;

	frames->count = 0;
	for (bool goes_on = start_at(unwinder, thread); goes_on && frames->count < MOST_FRAMES;) {
		goes_on = leave_frame(unwinder, &next);
		if (!array_push(frames, next))
			return false;
	}
	return true;
}

static unsigned copy_registers(const struct unwinder *unwinder, addr_t *registers)
{
	for (int i = 0; i <= unwinder->layout->pc; i++)
		registers[abi_register(unwinder->abi, i)->remote] = unwinder->cursor.registers[i];
	return (unsigned)unwinder->layout->pc + 1;
}

unsigned unwind_to_depth(struct unwinder *unwinder, const struct snapshot_thread *thread,
			 size_t depth, addr_t registers[MOST_GENERAL_REGISTERS])
{
	struct unwound_frame left;
	bool goes_on = start_at(unwinder, thread);

	while (goes_on && depth-- > 0)
		goes_on = leave_frame(unwinder, &left);
	return goes_on ? copy_registers(unwinder, registers) : 0;
}

unsigned unwind_to_signal(struct unwinder *unwinder, const struct snapshot_thread *thread,
			  addr_t pc, addr_t registers[MOST_GENERAL_REGISTERS])
{
	struct unwound_frame left = { 0 };

	if (!start_at(unwinder, thread))
		return 0;
	for (size_t count = 0;
	     left.frame.kind != STACK_FRAME_SIGNAL_RETURN || cursor_pc(unwinder) != pc; count++)
		if (count == MOST_FRAMES || !leave_frame(unwinder, &left))
			return 0;
	return copy_registers(unwinder, registers);
}
