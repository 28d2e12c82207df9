noinst_LIBRARIES += libedge.a
libedge_a_SOURCES = \
	server/options.c server/options.h server/usage.c \
	server/transport/access.c server/transport/access.h \
	server/transport/ip.c server/transport/ip.h \
	server/transport/listener.c server/transport/listener.h \
	server/transport/lobby.c server/transport/lobby.h \
	server/transport/peer.c server/transport/peer.h \
	server/transport/socket_table.c server/transport/socket_table.h \
	server/transport/sockets.c server/transport/sockets.h
