AC_INIT([monoq], [0.1.0])
AC_CONFIG_SRCDIR([cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_SUBST([ARFLAGS], [cr])
AC_PROG_RANLIB

AC_CHECK_TYPE([__int128], [], [AC_MSG_ERROR([monoq needs a 64-bit target, with GCC or Clang])])
PKG_CHECK_MODULES([DEPS], [libcurl >= 7.77 yajl >= 2.1 libconfig yaml-0.1 libpcre2-8
                           libmicrohttpd >= 0.9.71 libcrypto libsodium zlib])
PKG_CHECK_MODULES([CUNIT], [cunit], [], [AC_MSG_WARN([without CUnit, make check will not build])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
