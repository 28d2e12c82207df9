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
endif
