noinst_LIBRARIES += libedge.a
libedge_a_SOURCES = \
	server/objects/auxv.c server/objects/auxv.h \
	server/objects/hostio.c server/objects/hostio.h \
	server/objects/libraries.c server/objects/libraries.h \
	server/objects/link_map.c server/objects/link_map.h \
	server/objects/loaded_elf.c server/objects/loaded_elf.h \
	server/objects/os_table.c server/objects/os_table.h \
	server/objects/osdata.c server/objects/osdata.h \
	server/objects/program_view.c server/objects/program_view.h \
	server/objects/tls.c server/objects/tls.h \
	server/objects/os_processes.c server/objects/os_system.c \
	server/options.c server/options.h server/usage.c \
	server/transport/access.c server/transport/access.h \
	server/transport/ip.c server/transport/ip.h \
	server/transport/listener.c server/transport/listener.h \
	server/transport/lobby.c server/transport/lobby.h \
	server/transport/peer.c server/transport/peer.h \
	server/transport/socket_table.c server/transport/socket_table.h \
	server/transport/sockets.c server/transport/sockets.h
