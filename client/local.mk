if BUILD_CLIENT
bin_PROGRAMS += tracectl
tracectl_SOURCES = client/main.c
tracectl_LDADD = libclient.a libarch.a libcommon.a $(CLIENT_LIBS) $(ZYDIS_LIBS) $(IPT_LIBS)

AM_CPPFLAGS += $(XML2_CFLAGS)

noinst_LIBRARIES += libclient.a
libclient_a_SOURCES = \
	client/command.h \
	client/debug.c \
	client/export.c \
	client/log.c \
	client/probe.c \
	client/reading.c client/reading.h \
	client/record.c \
	client/record_options.c client/record_options.h \
	client/remote_options.c \
	client/report.c \
	client/script.c \
	client/search_options.c \
	client/fixture_options.c \
	client/send.c

libclient_a_SOURCES += \
	client/replay/playback.c client/replay/playback.h \
	client/replay/replayer.c client/replay/replayer.h \
	client/replay/report.c client/replay/report.h \
	client/replay/watched.c client/replay/watched.h \
	client/replay/writes.c client/replay/writes.h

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
	client/script/fixture.c client/script/fixture.h \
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

if LIBIPT
libclient_a_SOURCES += client/decode/pt.c client/decode/pt_code.c
else
libclient_a_SOURCES += client/decode/without_libipt.c
endif

libclient_a_SOURCES += \
	client/cpu/abi.c client/cpu/abi.h \
	client/cpu/aarch64.c \
	client/cpu/cpu.c client/cpu/cpu.h \
	client/cpu/frame_layout.c client/cpu/frame_layout.h \
	client/cpu/x86.c

libclient_a_SOURCES += \
	client/debuginfo/bytes.c client/debuginfo/bytes.h \
	client/debuginfo/code_class.h \
	client/debuginfo/debug_file.c client/debuginfo/debug_file.h \
	client/debuginfo/debuginfod.c client/debuginfo/debuginfod.h \
	client/debuginfo/demangle.c client/debuginfo/demangle.h \
	client/debuginfo/die.c client/debuginfo/die.h \
	client/debuginfo/elf_file.c client/debuginfo/elf_file.h \
	client/debuginfo/function.c client/debuginfo/function.h \
	client/debuginfo/function_search.c client/debuginfo/function_search.h \
	client/debuginfo/globals.c client/debuginfo/globals.h \
	client/debuginfo/go_table.c client/debuginfo/go_table.h \
	client/debuginfo/line_owners.c client/debuginfo/line_owners.h \
	client/debuginfo/module.c client/debuginfo/module.h \
	client/debuginfo/name_pattern.c client/debuginfo/name_pattern.h \
	client/debuginfo/scope.c client/debuginfo/scope.h \
	client/debuginfo/source_map.c client/debuginfo/source_map.h \
	client/debuginfo/spans.c client/debuginfo/spans.h \
	client/debuginfo/statement.c client/debuginfo/statement.h \
	client/debuginfo/symbol_sources.c client/debuginfo/symbol_sources.h \
	client/debuginfo/symbols.c client/debuginfo/symbols.h \
	client/debuginfo/type.c client/debuginfo/type.h \
	client/debuginfo/units.c client/debuginfo/units.h

libclient_a_SOURCES += \
	client/recording/description.c client/recording/description.h \
	client/recording/folder.c client/recording/folder.h \
	client/recording/hit.c client/recording/hit.h \
	client/recording/hit_file.c client/recording/hit_file.h \
	client/recording/lldb_bundle.c client/recording/lldb_bundle.h \
	client/recording/manifest.c client/recording/manifest.h \
	client/recording/manifest_reader.c \
	client/recording/memory_image.c client/recording/memory_image.h \
	client/recording/retention.c client/recording/retention.h \
	client/recording/storage.c client/recording/storage.h \
	client/recording/processor.h \
	client/recording/recording.c client/recording/recording.h

libclient_a_SOURCES += \
	client/capture/environment.c client/capture/environment.h \
	client/capture/memory_copy.c client/capture/memory_copy.h \
	client/capture/memory_plan.c client/capture/memory_plan.h \
	client/capture/replays.c client/capture/replays.h \
	client/capture/snapshot.c client/capture/snapshot.h \
	client/capture/snapshot_draft.h client/capture/snapshot_store.c \
	client/capture/unwind.c client/capture/unwind.h \
	client/recording/snapshot.c client/recording/snapshot.h

libclient_a_SOURCES += \
	client/debug/debuggee.c client/debug/debuggee.h \
	client/debug/gdb.c client/debug/gdb.h \
	client/debug/layout.c client/debug/layout.h \
	client/debug/objects.c client/debug/objects.h \
	client/debug/recent_history.c client/debug/recent_history.h \
	client/debug/relay.c client/debug/relay.h \
	client/debug/serve.c client/debug/serve.h \
	client/debug/session.c client/debug/session.h \
	client/debug/sparse_memory.c client/debug/sparse_memory.h \
	client/debug/sysroot.c client/debug/sysroot.h

libclient_a_SOURCES += \
	client/decode/bts.c \
	client/decode/call_stack.c client/decode/call_stack.h \
	client/decode/calls.c client/decode/calls.h \
	client/decode/code.c client/decode/code.h \
	client/decode/history.c client/decode/history.h \
	client/decode/hit_places.c client/decode/hit_places.h \
	client/decode/prepass.c client/decode/prepass.h \
	client/decode/pt_code.h \
	client/decode/selection.c client/decode/selection.h \
	client/decode/system_code.c client/decode/system_code.h \
	client/decode/thread_clock.c client/decode/thread_clock.h \
	client/decode/walk.c client/decode/walk.h

libclient_a_SOURCES += \
	client/capture/breakpoints.c client/capture/breakpoints.h \
	client/capture/capture.c client/capture/capture.h \
	client/capture/capture_options.h \
	client/capture/capture_state.h \
	client/capture/fault_sites.c client/capture/fault_sites.h \
	client/capture/followed.c client/capture/followed.h \
	client/capture/histories.c client/capture/histories.h \
	client/capture/group_signals.c client/capture/group_signals.h \
	client/capture/hit_collector.c client/capture/hit_collector.h \
	client/capture/images.c client/capture/images.h \
	client/capture/interrupt.c client/capture/interrupt.h \
	client/capture/local.c client/capture/local.h \
	client/capture/mapped_code.c client/capture/mapped_code.h \
	client/capture/pieces.c client/capture/pieces.h \
	client/capture/process_store.c client/capture/process_store.h \
	client/capture/probes.c client/capture/probes.h \
	client/capture/processes.c client/capture/processes.h \
	client/capture/ran_code.c client/capture/ran_code.h \
	client/capture/stack_code.c client/capture/stack_code.h \
	client/capture/stops.c client/capture/stops.h \
	client/capture/supervisor.c client/capture/supervisor.h \
	client/capture/target.c client/capture/target.h \
	client/capture/trace.c client/capture/trace.h \
	client/capture/tree.c client/capture/tree.h \
	client/capture/tracepoints.c client/capture/tracepoints.h \
	client/capture/probe_requests.c client/capture/probe_requests.h

libclient_a_SOURCES += \
	client/export/backtrace.c client/export/backtrace.h \
	client/export/ending.c client/export/ending.h \
	client/export/entry.c client/export/entry.h \
	client/export/hits.c client/export/hits.h \
	client/export/interleave.c client/export/interleave.h \
	client/export/last_calls.c client/export/last_calls.h \
	client/export/listing.c client/export/listing.h \
	client/export/output.c client/export/output.h \
	client/export/perfetto.c client/export/perfetto.h \
	client/export/progress.c client/export/progress.h \
	client/export/recursion.c client/export/recursion.h \
	client/export/summary.c client/export/summary.h \
	client/export/summary_json.c client/export/summary_json.h \
	client/export/text_cache.c client/export/text_cache.h \
	client/export/thread_summary.c client/export/thread_summary.h

libclient_a_SOURCES += \
	client/probe/answers.h \
	client/probe/binary.c client/probe/binary.h \
	client/probe/condition.c client/probe/condition.h \
	client/probe/definition.c \
	client/probe/expression.c client/probe/expression.h \
	client/probe/fetch.c client/probe/fetch.h \
	client/probe/filter.c client/probe/filter.h \
	client/probe/flow.c client/probe/flow.h \
	client/probe/line_listing.c \
	client/probe/location.c client/probe/location.h \
	client/probe/object.c client/probe/object.h \
	client/probe/place.c client/probe/place.h \
	client/probe/probe.c client/probe/probe.h \
	client/probe/repeats.c client/probe/repeats.h \
	client/probe/sample.c client/probe/sample.h \
	client/probe/site.h \
	client/probe/site_search.c client/probe/site_search.h \
	client/probe/source_text.c client/probe/source_text.h \
	client/probe/spec.c client/probe/spec.h \
	client/probe/term.c client/probe/term.h \
	client/probe/value_spec.c client/probe/value_spec.h \
	client/probe/variable_listing.c \
	client/probe/where.c \
	client/probe/words.h
endif
