AC_PREREQ([2.69])
AC_INIT([tracestub], [0.1.0])
AC_CONFIG_SRCDIR([base/buffer.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
dnl Automake's default adds `u`, which a deterministic ar ignores with a warning.
AC_SUBST([ARFLAGS], [cr])
AC_PROG_RANLIB

AS_CASE([$host_cpu], [x86_64 | i?86], [host_arch=x86], [aarch64], [host_arch=aarch64],
  [AC_MSG_ERROR([tracestub runs on x86-64, i386 and little-endian AArch64, not on $host_cpu])])
AM_CONDITIONAL([HOST_AARCH64], [test "$host_arch" = aarch64])
AM_CONDITIONAL([HOST_X86], [test "$host_arch" = x86])

AC_ARG_ENABLE([static-stub],
  [AS_HELP_STRING([--enable-static-stub], [build only tracestub, as one file that needs no library])])
AS_IF([test "$enable_static_stub" = yes],
  [AS_IF([test "$enable_client" = yes],
     [AC_MSG_ERROR([tracectl cannot be static; build it apart from --enable-static-stub])])
   enable_client=no
   CFLAGS="$CFLAGS -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables"
   LDFLAGS="$LDFLAGS -static -Wl,--gc-sections"
   AC_DEFINE([STATIC_STUB], [1], [Define if the stub cannot load the C library's name services.])])

dnl NEED_HEADER(HEADER, DEBIAN-PACKAGE)
AC_DEFUN([NEED_HEADER],
  [AC_CHECK_HEADER([$1], [], [AC_MSG_ERROR([$1 is missing; install the Debian package $2])])])

dnl NEED_LIBRARY(VARIABLE, LIBRARY, FUNCTION, HEADER, DEBIAN-PACKAGE)
AC_DEFUN([NEED_LIBRARY],
  [NEED_HEADER([$4], [$5])
   AC_CHECK_LIB([$2], [$3], [AC_SUBST([$1], [-l$2])],
     [AC_MSG_ERROR([lib$2 is missing or too old; install the Debian package $5])])])

NEED_HEADER([uthash.h], [uthash-dev])
NEED_HEADER([jsmn.h], [libjsmn-dev])

dnl X86_LIBRARY(VARIABLE, LIBRARY, FUNCTION, HEADER, DEBIAN-PACKAGE, IF-MISSING)
dnl Only tracectl and an x86 stub have a use for these. Debian has no static build of either.
AC_DEFUN([X86_LIBRARY],
  [AS_IF([test "$enable_client" != no || test "$host_arch" = x86],
     [AC_CHECK_LIB([$2], [$3], [NEED_LIBRARY([$1], [$2], [$3], [$4], [$5])], [$6])])])

X86_LIBRARY([ZYDIS_LIBS], [Zydis], [ZydisDecoderDecodeFull], [Zydis/Zydis.h], [libzydis-dev],
  [AS_IF([test "$enable_client" = no],
     [AC_MSG_WARN([cannot link Zydis 4, so this stub will have no software recorder])],
     [AC_CHECK_LIB([Zydis], [ZydisGetVersion], [found='an older version'], [found=none])
      AC_MSG_ERROR([Zydis 4 or later is needed, and this machine has $found.
Debian 12 has it as libzydis-dev. Ubuntu 22.04 has no package of it: there, build and
install it from https://github.com/zyantific/zydis with -DZYDIS_BUILD_SHARED_LIB=ON.])])])
X86_LIBRARY([IPT_LIBS], [ipt], [pt_alloc_encoder], [intel-pt.h], [libipt-dev],
  [AS_IF([test "$host_arch" = x86],
     [AC_MSG_WARN([cannot link libipt, so only the hardware will write Intel PT, and nothing will read it])])])
AM_CONDITIONAL([ZYDIS], [test -n "$ZYDIS_LIBS"])
AM_CONDITIONAL([LIBIPT], [test -n "$IPT_LIBS"])
AM_CONDITIONAL([X86_TRANSLATOR], [test "$host_cpu" = x86_64 && test -n "$ZYDIS_LIBS"])
AM_CONDITIONAL([TRANSLATOR], [test "$host_cpu" = aarch64 || test -z "$X86_TRANSLATOR_TRUE"])
AM_COND_IF([X86_TRANSLATOR],
  [NEED_LIBRARY([ZSTD_LIBS], [zstd], [ZSTD_compress2], [zstd.h], [libzstd-dev])
   NEED_LIBRARY([XXHASH_LIBS], [xxhash], [XXH3_128bits], [xxhash.h], [libxxhash-dev])])
AM_COND_IF([ZYDIS], [AC_DEFINE([HAVE_ZYDIS], [1], [Define if x86 code can be decoded.])])
AM_COND_IF([LIBIPT],
  [AC_DEFINE([HAVE_LIBIPT], [1], [Define if Intel PT can be written in software, and read.])])
AM_COND_IF([TRANSLATOR],
  [AC_DEFINE([HAVE_TRANSLATOR], [1], [Define if the stub can translate its own CPU's code.])])

AC_ARG_ENABLE([client],
  [AS_HELP_STRING([--disable-client], [build the stub alone, without tracectl and its libraries])],
  [], [enable_client=yes])
AM_CONDITIONAL([BUILD_CLIENT], [test "$enable_client" != no])
AS_IF([test "$enable_client" != no],
  [NEED_LIBRARY([EXPAT_LIBS], [expat], [XML_ParserCreate], [expat.h], [libexpat1-dev])
   NEED_LIBRARY([CAPSTONE_LIBS], [capstone], [cs_open], [capstone/capstone.h], [libcapstone-dev])
   NEED_LIBRARY([ELF_LIBS], [elf], [elf_begin], [libelf.h], [libelf-dev])
   NEED_LIBRARY([DW_LIBS], [dw], [dwfl_frame_reg], [elfutils/libdwfl.h], [libdw-dev])
   NEED_LIBRARY([JANSSON_LIBS], [jansson], [json_loadb], [jansson.h], [libjansson-dev])
   AC_CHECK_LIB([pcre2-8], [pcre2_compile_8], [PCRE2_LIBS=-lpcre2-8],
     [AC_MSG_ERROR([libpcre2 is missing; install the Debian package libpcre2-dev])])
   NEED_LIBRARY([DEFLATE_LIBS], [deflate], [libdeflate_zlib_decompress], [libdeflate.h],
     [libdeflate-dev])
   AC_CHECK_LIB([iberty], [rust_demangle], [DEMANGLE_LIBS=-liberty],
     [AC_MSG_ERROR([libiberty is missing; install the Debian package libiberty-dev])])
   AC_PATH_TOOL([XML2_CONFIG], [xml2-config])
   AS_IF([test -z "$XML2_CONFIG"],
     [AC_MSG_ERROR([libxml2 is missing; install the Debian package libxml2-dev])])
   AC_SUBST([XML2_CFLAGS], [$($XML2_CONFIG --cflags)])
   XML2_LIBS=$($XML2_CONFIG --libs)
   AC_SUBST([CLIENT_LIBS],
     ["$CAPSTONE_LIBS $EXPAT_LIBS $XML2_LIBS -pthread $DEFLATE_LIBS $DW_LIBS $ELF_LIBS $JANSSON_LIBS $PCRE2_LIBS $DEMANGLE_LIBS"])])

dnl Only `make check` needs cmocka, so its absence is reported there.
AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [AC_SUBST([CMOCKA_LIBS], [-lcmocka])])
dnl Unit tests link every library of ours, in any order. Automake refuses these flags when literal.
AC_SUBST([START_GROUP], [-Wl,--start-group])
AC_SUBST([END_GROUP], [-Wl,--end-group])
AC_ARG_VAR([PYTHON], [the Python that has pytest @<:@/usr/bin/python3@:>@])
: "${PYTHON:=/usr/bin/python3}"

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
