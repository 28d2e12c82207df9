# See fuzz.h for what makes a target.
FUZZ_CODE = tests/fuzz/fuzz.c tests/fuzz/fuzz.h
FUZZ_CODE += tests/fuzz/agent.c
FUZZ_CODE += tests/fuzz/dispatch.c
FUZZ_CODE += tests/fuzz/framing.c
FUZZ_CODE += tests/fuzz/link_map.c
FUZZ_CODE += tests/fuzz/lldb_request.c
FUZZ_CODE += tests/fuzz/options.c
FUZZ_CODE += tests/fuzz/perf_ring.c
FUZZ_CODE += tests/fuzz/traceframes.c
FUZZ_CODE += tests/fuzz/tracepoint.c
if X86_TRANSLATOR
FUZZ_CODE += tests/fuzz/history.c
FUZZ_CODE += tests/fuzz/ring.c
endif
if BUILD_CLIENT
FUZZ_CODE += tests/fuzz/probe.c
FUZZ_CODE += tests/fuzz/recording.c
FUZZ_CODE += tests/fuzz/replies.c tests/fuzz/replies.h
FUZZ_CODE += tests/fuzz/script.c
FUZZ_CODE += tests/fuzz/snapshot.c
endif

EXTRA_PROGRAMS = tests/fuzz/standalone tests/fuzz/fuzzer
tests_fuzz_standalone_SOURCES = tests/fuzz/standalone.c $(FUZZ_CODE)
tests_fuzz_fuzzer_SOURCES = $(FUZZ_CODE)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer

EXTRA_DIST += tests/fuzz/corpus.py tests/fuzz/run tests/fuzz/test_seeds.py \
	$(srcdir)/tests/fuzz/*.seeds

# `make fuzz TARGETS='agent ring' SECONDS=60` runs those alone, for that long each. Needs clang.
SECONDS = 600
FUZZ_CC = clang
fuzzer:
	+$(call configure_copy,fuzz,CC='$(FUZZ_CC)' CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link')
	$(MAKE) $(AM_MAKEFLAGS) -C fuzz/build tests/fuzz/fuzzer

fuzz: fuzzer
	$(srcdir)/tests/fuzz/run fuzz/build/tests/fuzz/fuzzer fuzz/corpus $(SECONDS) $(TARGETS)

.PHONY: fuzz fuzzer
