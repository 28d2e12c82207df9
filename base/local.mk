libcommon_a_SOURCES += \
	base/address.h \
	base/array.c base/array.h \
	base/buffer.c base/buffer.h \
	base/clock.h \
	base/containers.h \
	base/error.c base/error.h \
	base/file.c base/file.h \
	base/log.c base/log.h \
	base/macros.h \
	base/number.h \
	base/ranges.c base/ranges.h \
	base/segment.h \
	base/text.c base/text.h \
	base/user.c base/user.h
