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
AC_PROG_RANLIB

AS_CASE([$host_cpu], [x86_64 | i?86], [host_arch=x86], [host_arch=$host_cpu])
AM_CONDITIONAL([HOST_X86], [test "$host_arch" = x86])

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
NEED_LIBRARY([ZYDIS_LIBS], [Zydis], [ZydisDecoderDecodeFull], [Zydis/Zydis.h], [libzydis-dev])
NEED_LIBRARY([IPT_LIBS], [ipt], [pt_alloc_encoder], [intel-pt.h], [libipt-dev])
AC_DEFINE([HAVE_LIBIPT], [1], [Define if software recorders can write Intel PT.])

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
