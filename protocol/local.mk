libcommon_a_SOURCES += \
	protocol/agent_ops.h \
	protocol/codec.c protocol/codec.h \
	protocol/endpoint.c protocol/endpoint.h \
	protocol/frame.c protocol/frame.h \
	protocol/history.h \
	protocol/library_list.c protocol/library_list.h \
	protocol/maps_line.c protocol/maps_line.h \
	protocol/packet.c protocol/packet.h \
	protocol/playback.h \
	protocol/scanner.c protocol/scanner.h \
	protocol/serial.c protocol/serial.h \
	protocol/signals.c protocol/signals.h \
	protocol/thread_id.c protocol/thread_id.h \
	protocol/tree.h \
	protocol/traceframe.c protocol/traceframe.h
