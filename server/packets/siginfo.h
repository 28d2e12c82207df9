/* The qXfer object that holds the Hg thread's signal information, and the packet that writes it. */
#pragma once

#include "server/packets/session.h"

int siginfo_read(struct session *session, struct scanner annex, struct buffer *out);
int siginfo_handle_write(struct session *session, struct scanner *args, struct buffer *reply);
