/*
 * Hardware breakpoints and watchpoints, as in struct arch. There are four registers, and each
 * watches an aligned piece of up to a word. None can watch reads alone: that is -EOPNOTSUPP, and
 * GDB then asks for an access watchpoint.
 */
#pragma once

#include "arch/arch.h"

int x86_check_watches(const struct arch *arch, const struct watch *watches, size_t count);
int x86_install_watches(const struct arch *arch, const struct arch_port *port,
			const struct watch *watches, size_t count);
int x86_find_watch_hit(const struct arch_port *port, const struct watch *watches, size_t count,
		       addr_t fault);
