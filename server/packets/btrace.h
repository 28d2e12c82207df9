/* GDB's branch-trace packets. These two are its qXfer objects, for the Hg thread. */
#pragma once

#include "server/packets/session.h"

/* Leaves `xml` empty, and begins the document of the session's transfer. */
int btrace_read(struct session *session, struct scanner annex, struct buffer *xml);
int btrace_read_conf(struct session *session, struct scanner annex, struct buffer *xml);
