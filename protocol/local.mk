libcommon_a_SOURCES += \
	protocol/agent_ops.h \
	protocol/codec.c protocol/codec.h \
	protocol/frame.c protocol/frame.h \
	protocol/scanner.c protocol/scanner.h \
	protocol/signals.c protocol/signals.h
