if BUILD_CLIENT
bin_PROGRAMS += tracectl
tracectl_SOURCES = client/main.c
tracectl_LDADD = libclient.a libarch.a libcommon.a $(CLIENT_LIBS) $(ZYDIS_LIBS) $(IPT_LIBS)

AM_CPPFLAGS += $(XML2_CFLAGS)

noinst_LIBRARIES += libclient.a
libclient_a_SOURCES = \
	client/command.h \
	client/export.c \
	client/log.c \
	client/reading.c client/reading.h \
	client/record.c \
	client/remote_options.c \
	client/script.c \
	client/stage_options.c \
	client/send.c

libclient_a_SOURCES += \
	client/remote/connect.c client/remote/connect.h \
	client/remote/file.c client/remote/file.h \
	client/remote/object.c client/remote/object.h \
	client/remote/remote.c client/remote/remote.h \
	client/remote/request.c client/remote/request.h

libclient_a_SOURCES += \
	client/script/action.c client/script/action.h \
	client/script/junit.c client/script/junit.h \
	client/script/pattern.c client/script/pattern.h \
	client/script/script.c client/script/script.h \
	client/script/stage.c client/script/stage.h \
	client/script/template.c client/script/template.h \
	client/script/validator.c client/script/validator.h

# Each DTD becomes a row of a table in C: its name, then its text.
BUILT_SOURCES = client/script/dtds.inc
CLEANFILES += client/script/dtds.inc
client/script/dtds.inc: $(srcdir)/protocol/dtd $(srcdir)/protocol/dtd/*.dtd
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for dtd in $(srcdir)/protocol/dtd/*.dtd; do \
		echo "{ \"$$(basename $$dtd .dtd)\","; \
		sed 's/["\\?]/\\&/g; s/.*/"&\\n"/' $$dtd; \
		echo '},'; \
	done >$@
client/script/validator.$(OBJEXT): client/script/dtds.inc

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

libclient_a_SOURCES += \
	client/capture/capture.c client/capture/capture.h \
	client/capture/images.c client/capture/images.h \
	client/capture/interrupt.c client/capture/interrupt.h \
	client/capture/local.c client/capture/local.h \
	client/capture/mapped_code.c client/capture/mapped_code.h \
	client/capture/target.c client/capture/target.h \
	client/capture/trace.c client/capture/trace.h \
	client/capture/until.c client/capture/until.h

libclient_a_SOURCES += \
	client/export/entry.c client/export/entry.h \
	client/export/listing.c client/export/listing.h \
	client/export/output.c client/export/output.h \
	client/export/perfetto.c client/export/perfetto.h \
	client/export/progress.c client/export/progress.h \
	client/export/report.c client/export/report.h
endif
