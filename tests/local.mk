# A cmocka test is one line: tests/unit/NAME.c is linked with every library of the project.
check_PROGRAMS =
check_PROGRAMS += tests/unit/test_agent
check_PROGRAMS += tests/unit/test_aarch64
check_PROGRAMS += tests/unit/test_buffer
check_PROGRAMS += tests/unit/test_chroot_open
check_PROGRAMS += tests/unit/test_codec
check_PROGRAMS += tests/unit/test_encoders
check_PROGRAMS += tests/unit/test_file
check_PROGRAMS += tests/unit/test_frame
check_PROGRAMS += tests/unit/test_hostio
check_PROGRAMS += tests/unit/test_journal
check_PROGRAMS += tests/unit/test_listener
check_PROGRAMS += tests/unit/test_objects
check_PROGRAMS += tests/unit/test_options
check_PROGRAMS += tests/unit/test_perf_ring
check_PROGRAMS += tests/unit/test_scanner
check_PROGRAMS += tests/unit/test_signals
check_PROGRAMS += tests/unit/test_text
if BUILD_CLIENT
check_PROGRAMS += tests/unit/test_demangle
endif
if X86_TRANSLATOR
check_PROGRAMS += tests/unit/test_filter
check_PROGRAMS += tests/unit/test_memory_limit
check_PROGRAMS += tests/unit/test_x86
check_PROGRAMS += tests/unit/test_x86_check
check_PROGRAMS += tests/unit/test_x86_decode
check_PROGRAMS += tests/unit/test_x86_jit
check_PROGRAMS += tests/unit/test_x86_kernel
endif

LDADD = $(START_GROUP) $(noinst_LIBRARIES) $(END_GROUP) $(CLIENT_LIBS) \
	$(ZYDIS_LIBS) $(IPT_LIBS) $(ZSTD_LIBS) $(XXHASH_LIBS) $(CMOCKA_LIBS)

EXTRA_DIST += .clang-format .clang-tidy .flake8 bootstrap demo protocol/dtd \
	tests/board tests/client \
	tests/conftest.py tests/gdb tests/harness tests/kernels tests/lldb tests/manual \
	tests/packets tests/programs tests/pytest.ini \
	tests/probes tests/run tests/tooling tests/tools tests/unit/unit.h

# Keeps the count as the last line of `make check`.
AM_MAKEFLAGS = --no-print-directory

# Other people's test data, which is not part of the project. What needs it skips without it.
SHARED = $(abs_top_srcdir)/../shared
TOOLS = $(abs_top_srcdir)/tests/tools
STUB = $(abs_top_builddir)/tracestub
WITH_BUILD = TRACESTUB_BUILD='$(abs_top_builddir)'

# `make check PYTEST_FLAGS='-k signal'` picks among the pytest suites.
check-local: $(check_PROGRAMS) $(bin_PROGRAMS) tests/fuzz/standalone$(EXEEXT)
	@$(WITH_BUILD) TRACESTUB_SHARED='$(SHARED)' \
		$(PYTHON) $(srcdir)/tests/run $(check_PROGRAMS) -- $(PYTEST_FLAGS)

# configure_copy FOLDER,OPTIONS: a copy, since a tree that is configured in place allows no second
# build.
configure_copy = $(MKDIR_P) $1/build && $(MAKE) $(AM_MAKEFLAGS) distdir distdir=$1/source && \
	cd $1/build && { test -f Makefile || ../source/configure -q $2; }

SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
check-sanitize:
	+$(call configure_copy,sanitize,CFLAGS='-O1 -g $(SANITIZE)')
	$(MAKE) $(AM_MAKEFLAGS) -C sanitize/build check SHARED='$(SHARED)'

# `make lint FILES='base/text.c tests/run'` checks those files alone.
lint: config.h $(BUILT_SOURCES)
	@cd $(srcdir) && CC='$(CC)' tests/tools/lint '$(abs_top_builddir)' $(FILES)

# `make bench BENCH='record hit'` runs those parts, and `BENCH=all` every one. `BENCH=--help` lists them.
bench: all
	@$(WITH_BUILD) $(PYTHON) $(TOOLS)/bench $(BENCH)

# A static stub for another CPU, built as doc/boards.md says.
cross-aarch64 cross-i686:
	+$(call configure_copy,cross/$(@:cross-%=%),--host=$(@:cross-%=%)-linux-gnu \
		--enable-static-stub --disable-client --prefix='$(abs_top_builddir)/cross/$(@:cross-%=%)' \
		CC='$(filter ccache,$(CC)) $(@:cross-%=%)-linux-gnu-gcc')
	$(MAKE) $(AM_MAKEFLAGS) -C cross/$(@:cross-%=%)/build install-strip

BOARD_PYTEST = cd $(srcdir)/tests && $(WITH_BUILD) \
	TRACESTUB_TIMEOUT=300 $(PYTHON) -B -m pytest -q
check-board: all cross-aarch64 cross-i686
	$(BOARD_PYTEST) board $(PYTEST_FLAGS)

check-kernels: all
	$(BOARD_PYTEST) kernels $(PYTEST_FLAGS)

bench-board: cross-aarch64
	$(BOARD_PYTEST) board/bench_recording.py -k cortex-a53 $(PYTEST_FLAGS)

check-programs: all
	$(WITH_BUILD) $(PYTHON) $(TOOLS)/program-bench
	$(WITH_BUILD) $(PYTHON) $(TOOLS)/program-bench --time-travel
	$(WITH_BUILD) $(PYTHON) $(TOOLS)/program-bench --saved

SOAK_CYCLES = 1000
soak: all
	cd $(srcdir)/tests && $(WITH_BUILD) SOAK_CYCLES=$(SOAK_CYCLES) \
		$(PYTHON) -B -m pytest -q -rP packets/test_soak.py $(PYTEST_FLAGS)

conformance: all
	@$(TOOLS)/conformance '$(STUB)' '$(SHARED)/conformance' conformance-logs $(LISTS)

clean-local:
	rm -rf bench cross deb fuzz tests/fuzz/standalone sanitize conformance-logs

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

.PHONY: bench check-programs check-sanitize conformance lint soak
.PHONY: bench-board check-board check-kernels cross-aarch64 cross-i686
