/* A stopped thread's registers: fetched when first needed, written back only if changed. */
#pragma once

#include "server/process/thread.h"

struct arch_port thread_port(struct thread *thread);

/* A register set as the kernel lays it out, until the next resume. NULL if it is out of reach. */
const void *registers_view(struct thread *thread, unsigned regset);
void *registers_edit(struct thread *thread, unsigned regset);

/* One register in its wire form. */
int register_read(struct thread *thread, unsigned number, void *value);
int register_write(struct thread *thread, unsigned number, const void *value);

/* A register of at most eight bytes, as a number. */
int register_read_integer(struct thread *thread, unsigned number, uint64_t *value);

/* Zero for a thread that has just been killed. */
addr_t thread_pc(struct thread *thread);
addr_t thread_sp(struct thread *thread);
void thread_set_pc(struct thread *thread, addr_t pc);

/* The call that the thread is in or has just left. Its number is negative if there is none. */
struct syscall_call thread_syscall(struct thread *thread);
bool thread_will_restart_syscall(struct thread *thread);

/* Writes changes to the kernel. A set that the kernel refuses is fetched afresh next time. */
int registers_flush(struct thread *thread);

/* Drops the copies, as the thread is about to run. */
void registers_forget(struct thread *thread);
void registers_free(struct thread *thread);
