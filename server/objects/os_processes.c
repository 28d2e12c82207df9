/* The tables that come from /proc/PID. A process that goes while we look is left out. */
#include "server/objects/os_table.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/number.h"
#include "base/user.h"
#include "server/objects/task.h"

enum {
	MAX_COMMAND_LINE = 4096
};

/* The entries of a directory whose names are numbers. */
struct numbers {
	DIR *directory;
	int current;
};

/* Takes over `fd`, which may be an error. */
static struct numbers numbers_in(int fd)
{
	struct numbers numbers = { .directory = fd < 0 ? NULL : fdopendir(fd) };

	if (fd >= 0 && !numbers.directory)
		close(fd);
	return numbers;
}

/* Closes the directory at its end. */
static bool numbers_next(struct numbers *numbers)
{
	const struct dirent *entry;
	uint64_t number;

	if (!numbers->directory)
		return false;
	while ((entry = readdir(numbers->directory))) {
		if (number_parse(entry->d_name, INT_MAX, &number)) {
			numbers->current = (int)number;
			return true;
		}
	}
	closedir(numbers->directory);
	return false;
}

static struct numbers all_processes(void)
{
	return numbers_in(file_open(O_DIRECTORY, "/proc"));
}

static struct numbers threads_of(pid_t pid)
{
	return numbers_in(file_open(O_DIRECTORY, "/proc/%d/task", pid));
}

static void add_cores(struct buffer *xml, pid_t pid)
{
	struct buffer list = { 0 };
	cpu_set_t cores;

	CPU_ZERO(&cores);
	for (struct numbers threads = threads_of(pid); numbers_next(&threads);) {
		int core = task_core(pid, threads.current, NULL);

		if (core >= 0)
			CPU_SET((size_t)core, &cores);
	}
	for (size_t core = 0; core < CPU_SETSIZE; core++)
		if (CPU_ISSET(core, &cores))
			buffer_printf(&list, "%s%zu", list.size ? "," : "", core);
	os_column(xml, "cores", buffer_string(&list));
	buffer_free(&list);
}

/* A kernel thread or a zombie has no command line, and shows as its name in brackets. */
static void add_command_line(struct buffer *xml, const char *column, pid_t pid)
{
	int fd = file_open(O_RDONLY, "/proc/%d/cmdline", pid);
	char line[MAX_COMMAND_LINE];
	ssize_t size = fd < 0 ? 0 : read(fd, line, sizeof(line));

	if (fd >= 0)
		close(fd);
	for (ssize_t i = 0; i < size; i++)
		if (!line[i])
			line[i] = ' ';
	if (size > 0)
		line[size - 1] = '\0';
	else
		snprintf(line, sizeof(line), "[%s]", task_name(pid).text);
	os_column(xml, column, line);
}

void os_list_processes(struct buffer *xml)
{
	for (struct numbers all = all_processes(); numbers_next(&all);) {
		struct stat info;
		char path[32];

		snprintf(path, sizeof(path), "/proc/%d", all.current);
		if (stat(path, &info) < 0)
			continue;
		os_row_begin(xml);
		os_column_number(xml, "pid", all.current);
		os_column(xml, "user", user_name(info.st_uid).text);
		add_command_line(xml, "command", all.current);
		add_cores(xml, all.current);
		os_row_end(xml);
	}
}

struct member {
	pid_t group, pid;
};

/* By group, and within one the leader first. */
static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	if (a->group != b->group)
		return a->group - b->group;
	return (a->pid == a->group ? 0 : a->pid) - (b->pid == b->group ? 0 : b->pid);
}

void os_list_process_groups(struct buffer *xml)
{
	ARRAY(struct member) members = { 0 };

	for (struct numbers all = all_processes(); numbers_next(&all);) {
		struct member member = { getpgid(all.current), all.current };

		if (member.group > 0 && !array_push(&members, member))
			xml->failed = true;
	}
	array_sort(&members, compare_members);
	array_for_each(member, &members) {
		os_row_begin(xml);
		os_column_number(xml, "pgid", member->group);
		os_column(xml, "leader command", task_name(member->group).text);
		os_column_number(xml, "pid", member->pid);
		add_command_line(xml, "command line", member->pid);
		os_row_end(xml);
	}
	array_free(&members);
}

static void begin_process_row(struct buffer *xml, pid_t pid, const struct task_name *command)
{
	os_row_begin(xml);
	os_column_number(xml, "pid", pid);
	os_column(xml, "command", command->text);
}

void os_list_threads(struct buffer *xml)
{
	for (struct numbers all = all_processes(); numbers_next(&all);) {
		struct task_name command = task_name(all.current);

		for (struct numbers threads = threads_of(all.current); numbers_next(&threads);) {
			begin_process_row(xml, all.current, &command);
			os_column_number(xml, "tid", threads.current);
			os_column_number(xml, "core",
					 task_core(all.current, threads.current, NULL));
			os_row_end(xml);
		}
	}
}

static void list_files_of(struct buffer *xml, pid_t pid)
{
	struct numbers files = numbers_in(file_open(O_DIRECTORY, "/proc/%d/fd", pid));
	struct task_name command = task_name(pid);
	struct buffer target = { 0 };

	while (numbers_next(&files)) {
		buffer_clear(&target);
		if (file_read_link(&target, "/proc/%d/fd/%d", pid, files.current) < 0)
			continue;
		begin_process_row(xml, pid, &command);
		os_column_number(xml, "file descriptor", files.current);
		os_column(xml, "name", buffer_string(&target));
		os_row_end(xml);
	}
	buffer_free(&target);
}

void os_list_files(struct buffer *xml)
{
	for (struct numbers all = all_processes(); numbers_next(&all);)
		list_files_of(xml, all.current);
}
