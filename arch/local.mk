noinst_LIBRARIES += libarch.a

# Decoders do not depend on the host: the client reads traces from any target.
libarch_a_SOURCES = \
	arch/aarch64/decode.c arch/aarch64/decode.h \
	arch/aarch64/encoding.h \
	arch/arch.h \
	arch/check.h \
	arch/cpu.h \
	arch/description.c arch/description.h \
	arch/known_loop.h \
	arch/insn.h \
	arch/syscalls.c arch/syscalls.h \
	arch/timestamp.h

# These are pure, so the unit tests check them on any host.
libarch_a_SOURCES += \
	arch/aarch64/aarch64.h \
	arch/aarch64/init.c arch/aarch64/init.h \
	arch/aarch64/debug_registers.c arch/aarch64/debug_registers.h \
	arch/aarch64/description.c arch/aarch64/description.h \
	arch/aarch64/operands.c arch/aarch64/operands.h \
	arch/aarch64/registers.c arch/aarch64/registers.h \
	arch/aarch64/relocate.c arch/aarch64/relocate.h \
	arch/aarch64/vector.c arch/aarch64/vector.h

if HOST_AARCH64
libarch_a_SOURCES += arch/aarch64/detect.c arch/aarch64/loop.S
endif

if ZYDIS
libarch_a_SOURCES += \
	arch/x86/decode.c arch/x86/decode.h \
	arch/x86/relocate.c arch/x86/relocate.h arch/x86/rip_relative.c arch/x86/rip_relative.h
endif

if HOST_X86
libarch_a_SOURCES += \
	arch/x86/debug_registers.c arch/x86/debug_registers.h \
	arch/x86/description.c arch/x86/description.h \
	arch/x86/detect.c \
	arch/x86/errata.c \
	arch/x86/general.h \
	arch/x86/identify.c \
	arch/x86/loop.S \
	arch/x86/registers.c arch/x86/registers.h \
	arch/x86/siginfo.c arch/x86/siginfo.h \
	arch/x86/syscall.c arch/x86/syscall.h \
	arch/x86/x86.h \
	arch/x86/init.c arch/x86/init.h \
	arch/x86/xsave.c arch/x86/xsave.h
else
libarch_a_SOURCES += arch/cpu_other.c
endif

libarch_a_SOURCES += arch/jit.h arch/jit_runtime.inc arch/jit_shared.h arch/snippet.inc

if TRANSLATOR
libarch_a_SOURCES += arch/jit_common.c
endif

if HOST_AARCH64
libarch_a_SOURCES += \
	arch/aarch64/jit/check.c arch/aarch64/jit/check.h \
	arch/aarch64/jit/check_code.S arch/aarch64/jit/check_code.h \
	arch/aarch64/jit/check_registers.c \
	arch/aarch64/jit/emit.c \
	arch/aarch64/jit/entry.c arch/aarch64/jit/entry.h \
	arch/aarch64/jit/exclusive.c arch/aarch64/jit/exclusive.h \
	arch/aarch64/jit/generator.h \
	arch/aarch64/jit/layout.h \
	arch/aarch64/jit/move.c \
	arch/aarch64/jit/patch.c arch/aarch64/jit/patch.h \
	arch/aarch64/jit/read.c \
	arch/aarch64/jit/runtime.S \
	arch/aarch64/jit/self_test.c arch/aarch64/jit/self_test.h \
	arch/aarch64/jit/state.c \
	arch/aarch64/jit/vectors.inc \
	arch/aarch64/jit/writer.c arch/aarch64/jit/writer.h
endif

if X86_TRANSLATOR
libarch_a_SOURCES += \
	arch/x86/jit/check.c \
	arch/x86/jit/check_code.S arch/x86/jit/check_code.h \
	arch/x86/jit/check_registers.c arch/x86/jit/check_registers.h \
	arch/x86/jit/copy.c \
	arch/x86/jit/emit.c \
	arch/x86/jit/entry.c \
	arch/x86/jit/generator.h \
	arch/x86/jit/doorbell.inc \
	arch/x86/jit/layout.h \
	arch/x86/jit/move.c \
	arch/x86/jit/read.c \
	arch/x86/jit/runtime.S arch/x86/jit/runtime.h \
	arch/x86/jit/shape.c arch/x86/jit/shape.h \
	arch/x86/jit/state.c \
	arch/x86/jit/store.c \
	arch/x86/jit/writer.h
endif

if X86_TRANSLATOR
libarch_a_SOURCES += \
	arch/travel.h \
	arch/x86/travel/dialect.c arch/x86/travel/dialect.h \
	arch/x86/travel/extended.c \
	arch/x86/travel/features.c \
	arch/x86/travel/install.c \
	arch/x86/travel/layout.h \
	arch/x86/travel/routines.S arch/x86/travel/routines.h \
	arch/x86/travel/state.c \
	arch/x86/travel/study.c arch/x86/travel/study.h
endif
