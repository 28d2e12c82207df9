bin_PROGRAMS += tracestub
tracestub_SOURCES = server/main.c
tracestub_LDADD = $(STUB_LIBS)

STUB_LIBS = libstub.a libarch.a libcommon.a $(ZYDIS_LIBS) $(IPT_LIBS) $(ZSTD_LIBS) $(XXHASH_LIBS)

noinst_LIBRARIES += libstub.a
libstub_a_SOURCES = \
	server/fatal_signals.c server/fatal_signals.h \
	server/loop.c server/loop.h \
	server/options.c server/options.h \
	server/spin.c server/spin.h \
	server/usage.c

libstub_a_SOURCES += \
	server/history/block.c server/history/block.h \
	server/history/code_image.c server/history/code_image.h \
	server/history/journal.c server/history/journal.h \
	server/history/mark.h \
	server/history/memory_reader.c server/history/memory_reader.h \
	server/history/origin.c server/history/origin.h \
	server/history/page.c server/history/page.h \
	server/history/reader.c server/history/reader.h \
	server/history/tick_clock.h

libstub_a_SOURCES += \
	server/objects/auxv.c server/objects/auxv.h \
	server/objects/leak_sanitizer.c server/objects/leak_sanitizer.h \
	server/objects/libraries.c server/objects/libraries.h \
	server/objects/link_map.c server/objects/link_map.h \
	server/objects/loaded_elf.c server/objects/loaded_elf.h \
	server/objects/os_processes.c \
	server/objects/os_system.c \
	server/objects/os_table.c server/objects/os_table.h \
	server/objects/osdata.c server/objects/osdata.h \
	server/objects/program_view.c server/objects/program_view.h \
	server/objects/task.c server/objects/task.h \
	server/objects/tls.c server/objects/tls.h

libstub_a_SOURCES += \
	server/packets/breakpoints.c \
	server/packets/btrace.c server/packets/btrace.h \
	server/packets/dispatch.c server/packets/dispatch.h \
	server/packets/history.c server/packets/history.h \
	server/packets/launching.c \
	server/packets/lifetime.c \
	server/packets/live_target.c \
	server/packets/lldb.c \
	server/packets/lldb_request.c server/packets/lldb_request.h \
	server/packets/lldb_stop.c server/packets/lldb_stop.h \
	server/packets/lldb_trace.c server/packets/lldb_trace.h \
	server/packets/memory.c \
	server/packets/monitor.c \
	server/packets/objects.c server/packets/objects.h \
	server/packets/program.c server/packets/program.h \
	server/packets/registers.c \
	server/packets/resume.c \
	server/packets/session.c server/packets/session.h \
	server/packets/setup.c \
	server/packets/siginfo.c server/packets/siginfo.h \
	server/packets/stop_reply.c server/packets/stop_reply.h \
	server/packets/target.h \
	server/packets/thread_id.c server/packets/thread_id.h \
	server/packets/threads.c \
	server/packets/traceframe_target.c server/packets/traceframe_target.h \
	server/packets/traceframes.c server/packets/traceframes.h \
	server/packets/tracepoints.c \
	server/packets/tree.c server/packets/tree.h \
	server/packets/transfer.c

libstub_a_SOURCES += \
	server/process/attach.c server/process/attach.h \
	server/process/breakpoint.c server/process/breakpoint.h \
	server/process/compiled_hit.h \
	server/process/debug_registers.c server/process/debug_registers.h \
	server/process/detach.c server/process/detach.h \
	server/process/displaced.c server/process/displaced.h \
	server/process/engine.h \
	server/process/event.h \
	server/process/event_queue.c server/process/event_queue.h \
	server/process/hit.c server/process/hit.h \
	server/process/hold.c server/process/hold.h \
	server/process/hook.h \
	server/process/launch.c server/process/launch.h \
	server/process/leak_checker.c server/process/leak_checker.h \
	server/process/exclusive.c server/process/exclusive.h \
	server/process/lifecycle.c server/process/lifecycle.h \
	server/process/padding.c server/process/padding.h \
	server/process/process.c server/process/process.h \
	server/process/range_step.c server/process/range_step.h \
	server/process/resume.c server/process/resume.h \
	server/process/rseq.c server/process/rseq.h \
	server/process/run.c server/process/run.h \
	server/process/schedlock.c server/process/schedlock.h \
	server/process/service.c server/process/service.h \
	server/process/sigtrap.c server/process/sigtrap.h \
	server/process/space.c server/process/space.h \
	server/process/step.c server/process/step.h \
	server/process/step_over.c server/process/step_over.h \
	server/process/stop.c server/process/stop.h \
	server/process/teardown.c server/process/teardown.h \
	server/process/thread.c server/process/thread.h \
	server/process/throttle.c server/process/throttle.h \
	server/process/tracer.h \
	server/process/watchpoint.c server/process/watchpoint.h

libstub_a_SOURCES += \
	server/ptrace/filter.c server/ptrace/filter.h \
	server/ptrace/inject.c server/ptrace/inject.h \
	server/ptrace/mappings.c server/ptrace/mappings.h \
	server/ptrace/lost_argument.c server/ptrace/lost_argument.h \
	server/ptrace/memory.c server/ptrace/memory.h \
	server/ptrace/moved_call.c server/ptrace/moved_call.h \
	server/ptrace/pagemap.c server/ptrace/pagemap.h \
	server/ptrace/registers.c server/ptrace/registers.h \
	server/ptrace/request.c server/ptrace/request.h \
	server/ptrace/restart.c server/ptrace/restart.h \
	server/ptrace/rseq_area.c server/ptrace/rseq_area.h \
	server/ptrace/seccomp.c server/ptrace/seccomp.h \
	server/ptrace/status.c server/ptrace/status.h \
	server/ptrace/timeout.c server/ptrace/timeout.h \
	server/ptrace/tracee.c server/ptrace/tracee.h \
	server/ptrace/wait.c server/ptrace/wait.h

libstub_a_SOURCES += \
	server/tree/faults.c server/tree/faults.h \
	server/tree/release.c server/tree/release.h \
	server/tree/sites.c server/tree/sites.h \
	server/tree/tree.c server/tree/tree.h \
	server/tree/member.h

libstub_a_SOURCES += \
	server/trace/archive.c server/trace/archive.h \
	server/trace/history_document.c server/trace/history_document.h \
	server/trace/loss.c server/trace/loss.h \
	server/trace/process_trace.c server/trace/process_trace.h \
	server/trace/recorder.h \
	server/trace/software.c server/trace/software.h \
	server/trace/step.c \
	server/trace/survey.c server/trace/survey.h \
	server/trace/tracing.c server/trace/tracing.h

libstub_a_SOURCES += \
	server/trace/perf/allowance.c server/trace/perf/allowance.h \
	server/trace/perf/bts_history.c server/trace/perf/bts_history.h \
	server/trace/perf/code_watch.c server/trace/perf/code_watch.h \
	server/trace/perf/hardware.c server/trace/perf/hardware.h \
	server/trace/perf/hybrid.c server/trace/perf/hybrid.h \
	server/trace/perf/kernel.c server/trace/perf/kernel.h \
	server/trace/perf/pt_config.c server/trace/perf/pt_config.h \
	server/trace/perf/raw_pt.c server/trace/perf/raw_pt.h \
	server/trace/perf/records.c server/trace/perf/records.h \
	server/trace/perf/ring.c server/trace/perf/ring.h \
	server/trace/perf/self_test.c server/trace/perf/self_test.h \
	server/trace/perf/settings.c server/trace/perf/settings.h \
	server/trace/perf/source.c server/trace/perf/source.h

libstub_a_SOURCES += \
	server/tracepoint/backlog.c server/tracepoint/backlog.h \
	server/tracepoint/collect.c server/tracepoint/collect.h \
	server/tracepoint/compile.c server/tracepoint/compile.h \
	server/tracepoint/experiment.c server/tracepoint/experiment.h \
	server/tracepoint/frames.c server/tracepoint/frames.h \
	server/tracepoint/trace_file.c server/tracepoint/trace_file.h \
	server/tracepoint/tracepoint.c server/tracepoint/tracepoint.h \
	server/tracepoint/variables.c server/tracepoint/variables.h

if TRANSLATOR
libstub_a_SOURCES += \
	server/trace/accelerator.c server/trace/accelerator.h \
	server/trace/translate.c \
	server/translate/answer.c server/translate/answer.h \
	server/translate/arena.c server/translate/arena.h \
	server/translate/bell.c server/translate/bell.h \
	server/translate/budget.c server/translate/budget.h \
	server/translate/cache.c server/translate/cache.h \
	server/translate/calls.c server/translate/calls.h \
	server/translate/confinement.c server/translate/confinement.h \
	server/translate/guest.c server/translate/guest.h \
	server/translate/hit_queue.c server/translate/hit_queue.h \
	server/translate/hot_paths.c server/translate/hot_paths.h \
	server/translate/label.c server/translate/label.h \
	server/translate/links.c server/translate/links.h \
	server/translate/region_index.h \
	server/translate/regions.c server/translate/regions.h \
	server/translate/sections.c server/translate/sections.h \
	server/translate/setup.c server/translate/setup.h \
	server/translate/shared_cache.c server/translate/shared_cache.h \
	server/translate/source.c server/translate/source.h \
	server/translate/translator.c server/translate/translator.h
endif

libstub_a_SOURCES += server/packets/travel.h
if X86_TRANSLATOR
libstub_a_SOURCES += \
	server/packets/past_target.c server/packets/past_target.h \
	server/packets/playback.c \
	server/packets/saved_target.c server/packets/saved_target.h \
	server/packets/saving.c \
	server/packets/travel.c \
	server/saved/branches.c server/saved/branches.h \
	server/saved/choice.c server/saved/choice.h \
	server/saved/coder.c server/saved/coder.h \
	server/saved/dump.c server/saved/dump.h \
	server/saved/format.c server/saved/format.h \
	server/saved/playback.c server/saved/playback.h \
	server/saved/preview.c server/saved/preview.h \
	server/saved/recordings.c server/saved/recordings.h \
	server/saved/restore.c server/saved/restore.h \
	server/saved/sandbox.c server/saved/sandbox.h \
	server/saved/save.c server/saved/save.h \
	server/saved/saved.c server/saved/saved.h \
	server/saved/stream.c server/saved/stream.h \
	server/saved/writes.c server/saved/writes.h \
	server/travel/backing.c server/travel/backing.h \
	server/travel/blob.c server/travel/blob.h \
	server/travel/capture.c server/travel/capture.h \
	server/travel/client_memory.c server/travel/client_memory.h \
	server/travel/effects.c server/travel/effects.h \
	server/travel/entry.c server/travel/entry.h \
	server/travel/log.c server/travel/log.h \
	server/travel/members.c server/travel/members.h \
	server/travel/memory_limit.c server/travel/memory_limit.h \
	server/travel/navigator.c server/travel/navigator.h \
	server/travel/outputs.c server/travel/outputs.h \
	server/travel/placements.c server/travel/placements.h \
	server/travel/player.c server/travel/player.h \
	server/travel/position.c server/travel/position.h \
	server/travel/recorder.c server/travel/recorder.h \
	server/travel/recording.h \
	server/travel/replay.c server/travel/replay.h \
	server/travel/replica.c server/travel/replica.h \
	server/travel/search.c server/travel/search.h \
	server/travel/settle.c server/travel/settle.h \
	server/travel/setup.c server/travel/setup.h \
	server/travel/snapshot.c server/travel/snapshot.h \
	server/travel/stage.c server/travel/stage.h \
	server/travel/timeline.c server/travel/timeline.h \
	server/travel/travel.c server/travel/travel.h \
	server/travel/turns.c server/travel/turns.h \
	server/travel/undo.c server/travel/undo.h \
	server/travel/volatile.c server/travel/volatile.h \
	server/travel/watchdog.c server/travel/watchdog.h
else
libstub_a_SOURCES += server/packets/no_travel.c
endif
