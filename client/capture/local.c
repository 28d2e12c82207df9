#include "client/capture/local.h"

#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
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

	setpgid(0, 0); /* it must outlive a signal to our group */
	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
	if (file_read_link(&path, "/proc/self/exe") == 0) {
		path.size -= strlen(basename(buffer_string(&path)));
		buffer_add_string(&path, argv[0]);
		execv(buffer_string(&path), argv);
	}
	execvp(argv[0], argv);
	log_notice("cannot run tracestub, beside tracectl or on the PATH: %s", strerror(errno));
	_exit(EXIT_NOT_FOUND);
}

int local_start_stub(struct remote *remote, const char *recorder, int timeout, struct error *error)
{
	int fd = -1;
	pid_t pid = connect_fork(&fd);

	if (pid == 0)
		become_stub(fd, recorder);
	if (pid < 0)
		return error_system(error, pid, "cannot start tracestub");
	remote_adopt(remote, fd, pid, timeout);
	return 0;
}

/* Says on `link` that it is ready, waits there for the stub, and sends back any failure. */
static _Noreturn void become_program(char *const *argv, pid_t stub, const sigset_t *mask, int link)
{
	int failure;
	char go;

	prctl(PR_SET_PTRACER, stub); /* Yama lets only an ancestor attach unasked */
	if (write(link, "", 1) != 1 || read(link, &go, 1) != 1)
		_exit(0);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);
	failure = errno;
	send(link, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int run_to_exec(struct target *target, pid_t child, int link, const char *name,
		       struct error *error)
{
	int status, failure = EINTR;
	struct halt halt = { 0 };
	char ready;

	if (read(link, &ready, 1) != 1)
		return error_system(error, -failure, "cannot run %s", name);
	if ((status = target_attach(target, child, error)) < 0)
		return status;
	send(link, "", 1, MSG_NOSIGNAL);
	status = target_resume(target, 0, error)
			 ?: target_await_halt(target, target->remote.timeout, &halt, error);
	if (status < 0 || halt.kind == HALT_EXEC)
		return status;
	recv(link, &failure, sizeof(failure), MSG_DONTWAIT);
	return error_system(error, -failure, "cannot run %s", name);
}

int local_start_program(struct target *target, char *const *argv, const struct interrupt *interrupt,
			pid_t *child, struct error *error)
{
	int link = -1, status;

	*child = connect_fork(&link);
	if (*child == 0)
		become_program(argv, target->remote.child, &interrupt->old_mask, link);
	if (*child < 0)
		return error_system(error, *child, "cannot run %s", argv[0]);
	signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel keeps no exit status */
	status = run_to_exec(target, *child, link, argv[0], error);
	close(link);
	return status;
}

int local_await_program(pid_t child, struct interrupt *interrupt)
{
	struct pollfd sources[] = { { .fd = interrupt->fd, .events = POLLIN },
				    { .events = POLLIN } };
	struct signalfd_siginfo info;
	sigset_t endings;
	int status = 0;

	sigemptyset(&endings);
	sigaddset(&endings, SIGCHLD);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	sources[1].fd = signalfd(-1, &endings, SFD_NONBLOCK | SFD_CLOEXEC);
	while (waitpid(child, &status, sources[1].fd < 0 ? 0 : WNOHANG) == 0) {
		if (interrupt->signal && !interrupt->is_from_terminal)
			kill(child, interrupt->signal);
		interrupt->signal = 0;
		poll(sources, COUNT_OF(sources), -1);
		if (read(sources[1].fd, &info, sizeof(info)) < 0)
			interrupt_take(interrupt);
	}
	close(sources[1].fd);
	return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
