if BUILD_CLIENT
bin_PROGRAMS += tracectl
tracectl_SOURCES = client/main.c
tracectl_LDADD = libclient.a libarch.a libcommon.a $(CLIENT_LIBS) $(ZYDIS_LIBS) $(IPT_LIBS)

AM_CPPFLAGS += $(XML2_CFLAGS)

noinst_LIBRARIES += libclient.a
libclient_a_SOURCES = \
	client/command.h \
	client/remote_options.c \
	client/send.c

libclient_a_SOURCES += \
	client/remote/connect.c client/remote/connect.h \
	client/remote/file.c client/remote/file.h \
	client/remote/object.c client/remote/object.h \
	client/remote/remote.c client/remote/remote.h \
	client/remote/request.c client/remote/request.h

libclient_a_SOURCES += \
	client/cpu/cpu.c client/cpu/cpu.h \
	client/cpu/x86.c

libclient_a_SOURCES += \
	client/debuginfo/debug_file.c client/debuginfo/debug_file.h \
	client/debuginfo/demangle.c client/debuginfo/demangle.h \
	client/debuginfo/elf_file.c client/debuginfo/elf_file.h \
	client/debuginfo/module.c client/debuginfo/module.h \
	client/debuginfo/source_map.c client/debuginfo/source_map.h \
	client/debuginfo/symbol_sources.c client/debuginfo/symbol_sources.h \
	client/debuginfo/symbols.c client/debuginfo/symbols.h

libclient_a_SOURCES += \
	client/recording/description.c client/recording/description.h \
	client/recording/folder.c client/recording/folder.h \
	client/recording/lldb_bundle.c client/recording/lldb_bundle.h \
	client/recording/manifest.c client/recording/manifest.h \
	client/recording/memory_image.c client/recording/memory_image.h \
	client/recording/recording.c client/recording/recording.h

libclient_a_SOURCES += \
	client/decode/bts.c \
	client/decode/call_stack.c client/decode/call_stack.h \
	client/decode/calls.c client/decode/calls.h \
	client/decode/code.c client/decode/code.h \
	client/decode/history.c client/decode/history.h \
	client/decode/pt.c \
	client/decode/walk.c client/decode/walk.h
endif
