#include "server/process/registers.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "server/process/process.h"

static pid_t tid_of(void *context)
{
	return ((struct thread *)context)->tid;
}

static int get_regset(void *context, unsigned note, void *data, size_t *size)
{
	struct iovec vector = { data, *size };
	int status = thread_ptrace(tid_of(context), PTRACE_GETREGSET, note, (uintptr_t)&vector);

	*size = vector.iov_len;
	return status;
}

static int set_regset(void *context, unsigned note, const void *data, size_t size)
{
	struct iovec vector = { (void *)data, size };

	return thread_ptrace(tid_of(context), PTRACE_SETREGSET, note, (uintptr_t)&vector);
}

static int peek_user(void *context, size_t offset, unsigned long *value)
{
	return thread_ptrace(tid_of(context), PTRACE_PEEKUSER, offset, (uintptr_t)value);
}

static int poke_user(void *context, size_t offset, unsigned long value)
{
	return thread_ptrace(tid_of(context), PTRACE_POKEUSER, offset, value);
}

struct arch_port thread_port(struct thread *thread)
{
	return (struct arch_port){ thread, get_regset, set_regset, peek_user, poke_user };
}

const void *registers_view(struct thread *thread, unsigned regset)
{
	const struct regset *layout = &thread_arch(thread)->regsets[regset];
	struct register_cache *cache = &thread->registers[regset];
	size_t size = layout->size;

	if (cache->is_valid)
		return cache->data;
	if (regset == REGSET_GENERAL)
		cache->data = thread->general;
	if (!cache->data && !(cache->data = calloc(1, size)))
		return NULL;
	cache->is_valid = get_regset(thread, layout->note, cache->data, &size) == 0;
	return cache->is_valid ? cache->data : NULL;
}

void *registers_edit(struct thread *thread, unsigned regset)
{
	if (!registers_view(thread, regset))
		return NULL;
	thread->registers[regset].is_dirty = true;
	return thread->registers[regset].data;
}

int register_read(struct thread *thread, unsigned number, void *value)
{
	const struct arch *arch = thread_arch(thread);
	const void *set;

	if (number >= arch->register_count)
		return -EINVAL;
	set = registers_view(thread, arch->registers[number].regset);
	if (!set)
		return -ESRCH;
	arch->read_register(arch, number, set, value);
	return 0;
}

int register_write(struct thread *thread, unsigned number, const void *value)
{
	const struct arch *arch = thread_arch(thread);
	uint8_t old[ARCH_MAX_REGISTER_SIZE];
	int status = register_read(thread, number, old);

	if (status == 0 && memcmp(old, value, arch->registers[number].size) != 0)
		arch->write_register(arch, number,
				     registers_edit(thread, arch->registers[number].regset), value);
	return status;
}

/* Every supported CPU is little-endian, so a short register is the first bytes of the number. */
int register_read_integer(struct thread *thread, unsigned number, uint64_t *value)
{
	uint8_t bytes[ARCH_MAX_REGISTER_SIZE];
	int status = register_read(thread, number, bytes);

	*value = 0;
	if (status == 0)
		memcpy(value, bytes,
		       MIN(thread_arch(thread)->registers[number].size, sizeof(*value)));
	return status;
}

addr_t thread_pc(struct thread *thread)
{
	addr_t pc;

	register_read_integer(thread, thread_arch(thread)->pc_register, &pc);
	return pc;
}

addr_t thread_sp(struct thread *thread)
{
	addr_t sp;

	register_read_integer(thread, thread_arch(thread)->sp_register, &sp);
	return sp;
}

void thread_set_pc(struct thread *thread, addr_t pc)
{
	register_write(thread, thread_arch(thread)->pc_register, &pc);
}

struct syscall_call thread_syscall(struct thread *thread)
{
	const void *general = registers_view(thread, REGSET_GENERAL);
	struct syscall_call call = { .number = -1 };

	if (general)
		thread_arch(thread)->get_syscall(general, &call);
	return call;
}

bool thread_will_restart_syscall(struct thread *thread)
{
	const void *general = registers_view(thread, REGSET_GENERAL);

	return general && thread_arch(thread)->will_restart_syscall(general);
}

int registers_flush(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	int result = 0;

	for (unsigned i = 0; i < arch->regset_count; i++) {
		struct register_cache *cache = &thread->registers[i];
		int status;

		if (!cache->is_dirty)
			continue;
		status = set_regset(thread, arch->regsets[i].note, cache->data,
				    arch->regsets[i].size);
		cache->is_dirty = cache->is_valid = false;
		if (status < 0)
			result = status;
	}
	return result;
}

void registers_forget(struct thread *thread)
{
	for (unsigned i = 0; i < ARCH_MAX_REGSETS; i++)
		thread->registers[i].is_valid = thread->registers[i].is_dirty = false;
}

void registers_free(struct thread *thread)
{
	for (unsigned i = 0; i < ARCH_MAX_REGSETS; i++) {
		if (i != REGSET_GENERAL)
			free(thread->registers[i].data);
		thread->registers[i] = (struct register_cache){ 0 };
	}
}
