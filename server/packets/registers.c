/* Packets that read and write registers. */
#include "server/process/registers.h"
#include "protocol/codec.h"
#include "server/packets/dispatch.h"

static int add_register(struct buffer *reply, struct thread *thread, unsigned number)
{
	uint8_t value[ARCH_MAX_REGISTER_SIZE];
	int status = register_read(thread, number, value);

	if (status == 0)
		hex_encode(reply, value, thread_arch(thread)->registers[number].size);
	return status;
}

static int handle_read_all(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct thread *thread = session_stopped_thread(session);
	int status = !thread ? -ESRCH : scan_end(args) ? 0 : -EINVAL;

	for (unsigned i = 0;
	     status == 0 && i < session_register_count(session, thread_arch(thread)); i++)
		status = add_register(reply, thread, i);
	return status;
}

/* Without `writes`, only checks that `values` holds whole registers. */
static int write_in_order(struct thread *thread, struct scanner values, bool writes)
{
	const struct arch *arch = thread_arch(thread);
	uint8_t value[ARCH_MAX_REGISTER_SIZE];
	int status = scan_end(&values) ? -EINVAL : 0;

	for (unsigned i = 0; status == 0 && !scan_end(&values); i++) {
		if (i == arch->register_count ||
		    !scan_hex_exact(&values, value, arch->registers[i].size))
			return -EINVAL;
		if (writes)
			status = register_write(thread, i, value);
	}
	return status;
}

static int flush(struct session *session, struct thread *thread, int status)
{
	if (status == 0 && (status = registers_flush(thread)) < 0)
		error_system(&session->error, status, "the kernel refuses that register value");
	return status;
}

static int handle_write_all(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct thread *thread = session_stopped_thread(session);
	int status = thread ? write_in_order(thread, *args, false) : -ESRCH;

	if (status < 0)
		return status;
	return reply_ok_if(reply, flush(session, thread, write_in_order(thread, *args, true)));
}

static bool scan_register_number(struct scanner *args, const struct thread *thread,
				 unsigned *number)
{
	uint64_t value;

	if (!scan_hex(args, &value) || value >= thread_arch(thread)->register_count)
		return false;
	*number = (unsigned)value;
	return true;
}

static int handle_read_one(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct thread *thread = session_stopped_thread(session);
	unsigned number;

	if (!thread)
		return -ESRCH;
	if (!scan_register_number(args, thread, &number) || !scan_end(args))
		return -EINVAL;
	return add_register(reply, thread, number);
}

/*
 * GDB itself clears the register that makes the kernel restart a system call. LLDB does not, and
 * the thread would resume just short of its new PC. Test: test_call_from_a_blocked_system_call.
 */
static void prepare_jump_for_lldb(struct thread *thread, unsigned number, const void *value)
{
	const struct arch *arch = thread_arch(thread);
	addr_t pc = thread_pc(thread);

	if (number == arch->pc_register && arch->cancel_restart &&
	    memcmp(value, &pc, arch->registers[number].size) != 0 &&
	    registers_view(thread, REGSET_GENERAL))
		arch->cancel_restart(registers_edit(thread, REGSET_GENERAL));
}

static int handle_write_one(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct thread *thread = session_stopped_thread(session);
	uint8_t value[ARCH_MAX_REGISTER_SIZE];
	unsigned number;

	if (!thread)
		return -ESRCH;
	if (!scan_register_number(args, thread, &number) || !scan_char(args, '=') ||
	    !scan_hex_exact(args, value, thread_arch(thread)->registers[number].size) ||
	    !scan_end(args))
		return -EINVAL;
	if (session->client.features.is_lldb)
		prepare_jump_for_lldb(thread, number, value);
	return reply_ok_if(reply, flush(session, thread, register_write(thread, number, value)));
}

const struct packet register_packets[] = {
	{ "g", handle_read_all },
	{ "G", handle_write_all },
	{ "p", handle_read_one },
	{ "P", handle_write_one },
	{ 0 },
};
