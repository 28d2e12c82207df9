noinst_LIBRARIES += libagent.a
libagent_a_SOURCES = \
	server/agent/agent.c server/agent/agent.h \
	server/agent/format.c server/agent/format.h \
	server/agent/program.c \
	server/agent/string_reader.c server/agent/string_reader.h
