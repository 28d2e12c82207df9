/* The loop that serves a debuggee to one debugger after another. */
#pragma once

#include "client/debug/relay.h"
#include "client/debug/session.h"
#include "transport/listener.h"

struct debug_server {
	struct debuggee *debuggee;
	struct sysroot *sysroot;
	struct history_options history;
	struct relay *relay; /* NULL unless the process has a replay */
	struct listener *listener;
	int signals; /* from debug_server_take_signals() */
	pid_t gdb;   /* a child of ours, or zero */
};

/* Blocks the signals that the loop reads. Returns a descriptor for them, or a negative errno. */
int debug_server_take_signals(struct error *error);

/*
 * Runs until `gdb` exits; with none, until a debugger detaches or a signal ends us. Returns an exit
 * status or a negative errno.
 */
int debug_server_run(const struct debug_server *server, struct error *error);
