#include "client/capture/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "client/capture/group_signals.h"
#include "client/capture/local.h"
#include "client/remote/connect.h"
#include "protocol/signals.h"

enum {
	EXIT_RECORDING_FAILED = 2
};

struct child {
	pid_t pid; /* zero if there is none, or it has ended */
	int status;
};

struct supervisor {
	struct child program, recorder;
	int signals;	 /* a signalfd */
	int recorder_fd; /* or -1, once that has hung up */
	struct group_signals group;
	sigset_t owed; /* to the program, once it is released */
	bool is_interrupted;
	bool is_released; /* the recorder has taken what it wants of the program */
};

/* Our own files must not take these numbers. The program still finds them closed. */
static void fill_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

/* Job control acts on the supervisor itself, so that the shell sees the job stop. */
static bool is_for_program(int signal)
{
	return signal != SIGKILL && signal != SIGSTOP && signal != SIGTSTP && signal != SIGTTIN &&
	       signal != SIGTTOU && signal != SIGCONT && signal != SIGCHLD && signal != SIGPIPE;
}

static void choose_signals(sigset_t *set, bool has_program)
{
	struct sigaction hangup;

	sigemptyset(set);
	for (int signal = 1; signal < NSIG; signal++)
		if (has_program ? is_for_program(signal) : signal_is_interrupt(signal))
			sigaddset(set, signal);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* nohup */
		sigdelset(set, SIGHUP);
}

static void tell_recorder(struct supervisor *supervisor, int signal)
{
	supervisor->is_interrupted |= signal != 0;
	send(supervisor->recorder_fd, &(char){ (char)signal }, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* A signal to the group has reached the program already, unless that has left the group. */
static void take_signal(struct supervisor *supervisor, int signal, pid_t sender)
{
	pid_t program = supervisor->program.pid;
	sigset_t got, of_group;

	sigemptyset(&got);
	sigemptyset(&of_group);
	sigaddset(&got, signal);
	if (signal_is_interrupt(signal))
		tell_recorder(supervisor, signal);
	if (!program)
		return;
	group_signals_take(&supervisor->group, signal, sender, &of_group);
	while ((signal = sigtimedwait(&of_group, NULL, &(struct timespec){ 0 })) > 0) {
		sigaddset(&got, signal);
		if (signal_is_interrupt(signal))
			tell_recorder(supervisor, signal);
	}
	for (signal = 1; signal < NSIG && sender != program; signal++)
		if (sigismember(&got, signal) == 1 &&
		    (sigismember(&of_group, signal) != 1 || getpgid(program) != getpgrp()))
			sigaddset(&supervisor->owed, signal);
}

static void reap(struct child *child)
{
	if (child->pid && waitpid(child->pid, &child->status, WNOHANG) != 0)
		child->pid = 0;
}

static void take_signals(struct supervisor *supervisor)
{
	struct signalfd_siginfo info;

	while (read(supervisor->signals, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			take_signal(supervisor, (int)info.ssi_signo, (pid_t)info.ssi_pid);
	reap(&supervisor->program);
	reap(&supervisor->recorder);
}

static void hear_recorder(struct supervisor *supervisor)
{
	char message = INTERRUPT_RELEASED;

	if (read(supervisor->recorder_fd, &message, 1) != 1) {
		close(supervisor->recorder_fd);
		supervisor->recorder_fd = -1;
	}
	if (message == INTERRUPT_RELEASED) {
		supervisor->is_released = true;
	} else {
		take_signals(supervisor);
		tell_recorder(supervisor, 0);
	}
}

/* An interrupt waits until the recorder has seen where the program was. */
static void send_owed_signals(struct supervisor *supervisor)
{
	for (int signal = 1; signal < NSIG && supervisor->program.pid; signal++) {
		if (sigismember(&supervisor->owed, signal) == 1 &&
		    (supervisor->is_released || !signal_is_interrupt(signal))) {
			sigdelset(&supervisor->owed, signal);
			kill(supervisor->program.pid, signal);
		}
	}
}

static void await_children(struct supervisor *supervisor)
{
	while (supervisor->program.pid || supervisor->recorder.pid) {
		struct pollfd sources[] = { { .fd = supervisor->signals, .events = POLLIN },
					    { .fd = supervisor->recorder_fd, .events = POLLIN } };

		poll(sources, COUNT_OF(sources), -1);
		take_signals(supervisor);
		if (sources[1].revents)
			hear_recorder(supervisor);
		send_owed_signals(supervisor);
	}
}

static int choose_status(const struct supervisor *supervisor, bool has_program)
{
	int program = supervisor->program.status, recorder = supervisor->recorder.status;

	if (WIFSIGNALED(recorder))
		log_notice("the recording process died: %s", strsignal(WTERMSIG(recorder)));
	recorder = WIFSIGNALED(recorder) ? EXIT_RECORDING_FAILED : WEXITSTATUS(recorder);
	if (has_program && recorder == EXIT_CANCELLED)
		return EXIT_RECORDING_FAILED;
	return WIFSIGNALED(program) ? EXIT_SIGNALLED + WTERMSIG(program)
				    : WEXITSTATUS(program) ?: recorder;
}

/* Signals stay blocked between runs, so that none is lost. */
static const sigset_t *block_signals(const sigset_t *awaited)
{
	static sigset_t first_mask;
	static bool has_blocked;

	sigprocmask(SIG_BLOCK, awaited, has_blocked ? NULL : &first_mask);
	has_blocked = true;
	return &first_mask;
}

static int run_children(struct supervisor *supervisor, struct supervised *supervised,
			const sigset_t *relayed, supervised_main *record, void *context)
{
	/* If SIGCHLD is ignored, the kernel keeps no exit status. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL), on_pipe = signal(SIGPIPE, SIG_IGN),
		     on_size = signal(SIGXFSZ, SIG_IGN);

	if ((supervisor->recorder.pid = connect_fork(&supervisor->recorder_fd)) == 0) {
		supervised->interrupt.fd = supervisor->recorder_fd;
		exit(record(context, supervised));
	}
	if (supervisor->recorder.pid < 0)
		return supervisor->recorder.pid;
	if (supervised->program) {
		close(supervised->program_fd);
		group_signals_open(&supervisor->group, relayed);
	}
	await_children(supervisor);
	group_signals_close(&supervisor->group);
	if (supervisor->recorder_fd >= 0)
		close(supervisor->recorder_fd);
	signal(SIGCHLD, on_child);
	signal(SIGPIPE, on_pipe);
	signal(SIGXFSZ, on_size);
	return 0;
}

/* The program is forked first, and so inherits none of the changes that follow. */
int supervise(char *const *argv, supervised_main *record, void *context, bool *is_interrupted,
	      struct error *error)
{
	struct supervised supervised = { .program_fd = -1 };
	struct supervisor supervisor = { 0 };
	sigset_t relayed, awaited;
	const sigset_t *mask;
	int status;

	fill_standard_descriptors();
	choose_signals(&relayed, argv);
	awaited = relayed;
	sigaddset(&awaited, SIGCHLD);
	mask = block_signals(&awaited);
	if ((supervisor.signals = signalfd(-1, &awaited, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
		return error_system(error, -errno, "cannot wait for signals");
	if (argv &&
	    (supervised.program = local_fork_program(argv, mask, &supervised.program_fd)) < 0)
		return error_system(error, supervised.program, "cannot run %s", argv[0]);
	supervisor.program.pid = supervised.program;
	status = run_children(&supervisor, &supervised, &relayed, record, context);
	close(supervisor.signals);
	*is_interrupted = supervisor.is_interrupted;
	return status < 0 ? error_system(error, status, "cannot start recording")
			  : choose_status(&supervisor, argv);
}
