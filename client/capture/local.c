#include "client/capture/local.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "client/remote/connect.h"

enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

/* The stub beside tracectl is of the same version, so it comes before any on the PATH. */
static _Noreturn void become_stub(int fd, const char *recorder)
{
	char *argv[] = { "tracestub", "--quiet", "--recorder", (char *)(recorder ?: "auto"),
			 "--multi",   "-",	 NULL };
	struct buffer path = { 0 };
	sigset_t none;

	setpgid(0, 0); /* it must outlive a signal to our group */
	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
	fcntl(STDERR_FILENO, F_SETFD, 0);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (file_read_link(&path, "/proc/self/exe") == 0) {
		path.size -= strlen(basename(buffer_string(&path)));
		buffer_add_string(&path, argv[0]);
		execv(buffer_string(&path), argv);
	}
	execvp(argv[0], argv);
	log_notice("cannot run tracestub, beside tracectl or on the PATH: %s", strerror(errno));
	_exit(EXIT_NOT_FOUND);
}

static int start_stub(struct remote *remote, const char *recorder, int signal_at_our_end,
		      int timeout, struct error *error)
{
	int fd = -1;
	pid_t pid = connect_fork(&fd);

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, signal_at_our_end);
		become_stub(fd, recorder);
	}
	if (pid < 0)
		return error_system(error, pid, "cannot start tracestub");
	remote_adopt(remote, fd, pid, timeout);
	return 0;
}

int local_start_stub(struct remote *remote, const char *recorder, int timeout, struct error *error)
{
	return start_stub(remote, recorder, 0, timeout, error);
}

int local_start_replay_stub(struct remote *remote, int timeout, struct error *error)
{
	return start_stub(remote, NULL, SIGKILL, timeout, error);
}

/* Hears the stub's id, says that it is ready, waits for the stub, and sends back any failure. */
static _Noreturn void become_program(char *const *argv, const sigset_t *mask, int fd)
{
	int failure;
	pid_t stub;
	char go;

	if (recv(fd, &stub, sizeof(stub), MSG_WAITALL) != sizeof(stub))
		_exit(0);
	prctl(PR_SET_PTRACER, stub); /* Yama lets only an ancestor attach unasked */
	if (send(fd, "", 1, MSG_NOSIGNAL) != 1 || read(fd, &go, 1) != 1)
		_exit(0);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);
	failure = errno;
	send(fd, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

pid_t local_fork_program(char *const *argv, const sigset_t *mask, int *fd)
{
	pid_t pid = connect_fork(fd);

	if (pid == 0)
		become_program(argv, mask, *fd);
	return pid;
}

int local_attach_program(struct target *target, pid_t program, int fd, struct error *error)
{
	char ready;

	send(fd, &target->remote.child, sizeof(pid_t), MSG_NOSIGNAL);
	if (read(fd, &ready, 1) != 1)
		return error_set(error, -ESRCH, "the program was killed before it could start");
	return target_attach(target, program, error)
		       ?: remote_order(&target->remote, error, "QSameFilters");
}

int local_start_program(struct target *target, int fd, const char *name, struct stop_reply *stop,
			struct error *error)
{
	int status, failure = EINTR;

	send(fd, "", 1, MSG_NOSIGNAL);
	status = target_resume(target, target->pid, 0, error)
			 ?: target_await_stop(target, target->remote.timeout, stop, error);
	if (status < 0 || stop->kind == STOP_EXEC || stop->kind == STOP_RELEASE)
		return status;
	recv(fd, &failure, sizeof(failure), MSG_DONTWAIT);
	if (failure == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0)
		return error_set(error, -failure,
				 "cannot run %s, which is not on the PATH; write ./%s", name, name);
	return error_system(error, -failure, "cannot run %s", name);
}
