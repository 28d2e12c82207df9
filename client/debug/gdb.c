#include "client/debug/gdb.h"

#include <fnmatch.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"

enum {
	LONGEST_TMPDIR = 64, /* the socket's name has to fit in a `sockaddr_un` */
	COMMAND_SIZE = 256,
};

struct private_folder {
	char path[LONGEST_TMPDIR + 20];
	char sysroot[LONGEST_TMPDIR + 32], socket[LONGEST_TMPDIR + 32];
};

/* This name is the only text that goes into GDB's commands, which have no common way to quote. */
static int make_folder(struct private_folder *folder, struct error *error)
{
	const char *parent = getenv("TMPDIR") ?: "";

	if (*parent != '/' || strlen(parent) > LONGEST_TMPDIR ||
	    fnmatch("*[!A-Za-z0-9/._-]*", parent, 0) == 0)
		parent = "/tmp";
	snprintf(folder->path, sizeof(folder->path), "%s/tracectl-XXXXXX", parent);
	if (!mkdtemp(folder->path))
		return error_system(error, -errno, "cannot create a folder in %s", parent);
	snprintf(folder->sysroot, sizeof(folder->sysroot), "%s/root", folder->path);
	snprintf(folder->socket, sizeof(folder->socket), "%s/socket", folder->path);
	mkdir(folder->sysroot, S_IRWXU);
	return 0;
}

static int spawn(const char *program, char **argv, pid_t *pid)
{
	posix_spawnattr_t attributes;
	sigset_t none;
	int status;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	argv[0] = (char *)program;
	status = posix_spawnp(pid, program, NULL, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	return -status;
}

static bool is_native(const struct cpu *cpu)
{
	struct utsname host;

	return uname(&host) == 0 && (cpu_find(host.machine) == cpu ||
				     (cpu == &cpu_i386 && fnmatch("*86*", host.machine, 0) == 0));
}

/* Debian has a separate GDB for other CPUs. Elsewhere the plain one often knows them all. */
static int spawn_usual(const struct cpu *cpu, char **argv, pid_t *pid, struct error *error)
{
	const char *first = is_native(cpu) ? "gdb" : "gdb-multiarch";
	int status = spawn(first, argv, pid);

	if (status == -ENOENT)
		status = spawn(is_native(cpu) ? "gdb-multiarch" : "gdb", argv, pid);
	if (status == -ENOENT)
		return error_set(error, status,
				 "cannot find GDB; install the Debian package %s, or give --gdb",
				 first);
	return status < 0 ? error_system(error, status, "cannot run GDB") : 0;
}

/* Auto-loading would have brought in the printers for C++ containers that this machine has. */
static char load_cxx_printers[] =
	"python import glob, sys; found = glob.glob('/usr/share/gcc*/python'); sys.path += found; "
	"found and not any('libstdc++' in getattr(p, 'name', '') for p in gdb.pretty_printers) and "
	"__import__('libstdcxx.v6').v6.register_libstdcxx_printers(None)";

/* With no heap those printers fail, and take with them the rest of what was being printed. */
static bool wants_cxx_printers(const struct debuggee *debuggee)
{
	bool has_library = false, has_heap = false;
	uint8_t byte;

	array_for_each(image, &debuggee->process->replay.images)
		if (strstr((*image)->path, "/libstdc++."))
			return true;
	array_for_each(line, &debuggee->layout.mappings) {
		has_library |= memmem(line->name.next, scanner_left(&line->name), "/libstdc++.",
				      strlen("/libstdc++.")) != NULL;
		has_heap |= scan_equals(&line->name, "[heap]") &&
			    snapshot_read(&debuggee->snapshot, line->range.end - 1, &byte, 1);
	}
	return has_library && has_heap;
}

/* `record btrace` lets GDB choose the format, since not every GDB can decode Intel PT. */
static int start_gdb(struct debug_server *server, const struct private_folder *folder,
		     const char *program, char *const *arguments, struct error *error)
{
	char sysroot[COMMAND_SIZE], debug_files[COMMAND_SIZE], target[COMMAND_SIZE];
	/* clang-format off */
	char *const ours[] = {
		NULL, "-quiet",
		"-iex", "set auto-load off",
		"-iex", "set remotetimeout 3600",
		"-iex", sysroot,
		"-iex", debug_files,
		"-iex", wants_cxx_printers(server->debuggee) ? load_cxx_printers : "",
		"-ex", target,
		"-ex", server->relay ? "" : "record btrace",
	};
	/* clang-format on */
	size_t count = 0;
	char **argv;
	int status;

	while (arguments[count])
		count++;
	if (!(argv = calloc(COUNT_OF(ours) + count + 1, sizeof(*argv))))
		return error_no_memory(error);
	memcpy(mempcpy(argv, ours, sizeof(ours)), arguments, count * sizeof(*argv));
	snprintf(sysroot, sizeof(sysroot), "set sysroot %s", folder->sysroot);
	snprintf(debug_files, sizeof(debug_files), "set debug-file-directory %s%s:%s",
		 folder->sysroot, SYSROOT_DEBUG_FOLDER, SYSROOT_DEBUG_FOLDER);
	snprintf(target, sizeof(target), "target remote %s", folder->socket);
	if (!program)
		status = spawn_usual(server->debuggee->snapshot.cpu, argv, &server->gdb, error);
	else if ((status = spawn(program, argv, &server->gdb)) < 0)
		error_system(error, status, "cannot run %s", program);
	free(argv);
	return status;
}

int gdb_run(struct debug_server *server, const char *program, char *const *arguments,
	    struct error *error)
{
	struct listener_options where = { .endpoint.kind = ENDPOINT_UNIX };
	struct private_folder folder;
	int status = make_folder(&folder, error);

	if (status < 0)
		return status;
	snprintf(where.endpoint.name, sizeof(where.endpoint.name), "%s", folder.socket);
	server->listener = listener_open(&where, error);
	status = server->listener ? sysroot_make_links(server->sysroot, folder.sysroot, error)
				  : -EIO;
	status = status ?: start_gdb(server, &folder, program, arguments, error);
	status = status ?: debug_server_run(server, error);
	listener_close(server->listener);
	file_remove_tree(folder.path);
	return status;
}
