#include "server/process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "server/process/attach.h"

/* What the child executes first, and how many execs it then takes to reach the program. */
struct command {
	ARRAY(char *) words;
	struct buffer script;
	char *program;
	unsigned execs;
};

void inheritance_save(struct inheritance *inheritance)
{
	struct sigaction action;

	sigprocmask(SIG_BLOCK, NULL, &inheritance->blocked);
	sigemptyset(&inheritance->ignored);
	for (int signal = 1; signal < NSIG; signal++)
		if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&inheritance->ignored, signal);
	getrlimit(RLIMIT_NOFILE, &inheritance->files);
}

static void inheritance_apply(const struct inheritance *inheritance)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&inheritance->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
	setrlimit(RLIMIT_NOFILE, &inheritance->files);
}

/* A bare name that is a file here means that file, and a relative one survives the chdir. */
static char *locate_program(const struct launch *launch)
{
	char *name = launch->argv[0], *here, *path = NULL;

	if (name[0] == '/' || (strchr(name, '/') ? !launch->directory : access(name, X_OK) < 0))
		return strdup(name);
	here = getcwd(NULL, 0);
	if (here && asprintf(&path, "%s/%s", here, name) < 0)
		path = NULL;
	free(here);
	return path;
}

static bool add_words(struct command *command, char *const *words)
{
	for (; words && *words; words++)
		if (!array_push(&command->words, *words))
			return false;
	return true;
}

static bool wrap_in_shell(struct command *command, const char *arguments)
{
	char *shell = getenv("SHELL");

	buffer_add_string(&command->script, "exec ");
	array_for_each(word, &command->words) {
		text_add_shell_word(&command->script, *word);
		buffer_add_char(&command->script, ' ');
	}
	buffer_add_string(&command->script, arguments);
	command->words.count = 0;
	command->execs++;
	return add_words(command, (char *[]){ shell && *shell ? shell : "/bin/sh", "-c",
					      (char *)buffer_string(&command->script), NULL }) &&
	       !command->script.failed;
}

static bool build_command(struct command *command, const struct launch *launch)
{
	command->execs = launch->wrapper && *launch->wrapper ? 2 : 1;
	command->program = locate_program(launch);
	return command->program && add_words(command, launch->wrapper) &&
	       array_push(&command->words, command->program) &&
	       add_words(command, launch->argv + 1) &&
	       (!launch->shell_arguments || wrap_in_shell(command, launch->shell_arguments)) &&
	       array_push(&command->words, NULL);
}

static int prepare_child(const struct launch *launch, struct error *error)
{
	bool has_terminal = !launch->stdio_is_taken && tcgetpgrp(STDIN_FILENO) == getpgrp();

	/* In a group of its own, so that a signal to its group spares the stub. */
	setpgid(0, 0);
	if (has_terminal)
		tcsetpgrp(STDIN_FILENO, getpid());
	if (!launch->randomizes &&
	    personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE) < 0)
		log_notice("cannot turn off address randomisation: %s", strerror(errno));
	if (launch->directory && chdir(launch->directory) < 0)
		return error_system(error, -errno, "cannot change to directory %s",
				    launch->directory);
	inheritance_apply(launch->inheritance);
	return 0;
}

/* Waits on `link` until it has been seized, and sends any failure back the same way. */
static _Noreturn void become_program(const struct launch *launch, char **words, int link)
{
	struct error error;
	char go;

	if (read(link, &go, 1) != 1)
		_exit(127);
	if (prepare_child(launch, &error) == 0) {
		environ = (char **)launch->environment;
		execvp(words[0], words);
		error_system(&error, -errno, "cannot run %s", words[0]);
	}
	send(link, error.text, strlen(error.text), MSG_NOSIGNAL);
	_exit(127);
}

/* Runs the child through its execs and out of the last one. `stop` is its death on failure. */
static bool run_to_program(struct waiter *waiter, pid_t pid, unsigned execs, struct stop *stop)
{
	struct stop other;

	while (wait_for(waiter, pid, stop) && stop->kind != STOP_EXITED &&
	       stop->kind != STOP_KILLED) {
		pid_t child;

		if (stop->kind == STOP_SYSCALL)
			return true;
		if (stop->kind >= STOP_CLONE && stop->kind <= STOP_VFORK &&
		    (child = thread_event_id(pid)) && wait_for_newborn(waiter, child, &other))
			thread_ptrace(child, PTRACE_DETACH, 0, 0);
		if (stop->kind == STOP_EXEC)
			execs--;
		thread_ptrace(pid, execs == 0 ? PTRACE_SYSCALL : PTRACE_CONT, 0,
			      stop->kind == STOP_SIGNAL ? (uintptr_t)stop->value : 0);
	}
	return false;
}

static int explain_early_end(int link, const struct stop *stop, struct error *error)
{
	ssize_t size = recv(link, error->text, sizeof(error->text) - 1, MSG_DONTWAIT);

	if (size > 0) {
		error->text[size] = '\0';
		return -ENOEXEC;
	}
	if (stop->kind == STOP_KILLED)
		return error_set(error, -ENOEXEC,
				 "During startup program terminated with signal %d.", stop->value);
	return error_set(error, -ENOEXEC, "During startup program exited with code %d.",
			 stop->value);
}

static int adopt_child(struct tracer *tracer, pid_t pid, struct process **result)
{
	struct space *space = space_open(tracer, pid);
	struct thread *thread;
	int status;

	if (!space || !(*result = process_create(tracer, pid, space)))
		return -errno;
	thread = thread_create(*result, pid);
	status = thread ? process_detect_arch(thread) : -ENOMEM;
	if (status < 0) {
		process_destroy(*result, NULL);
		return status;
	}
	thread_set_state(thread, THREAD_STOPPED);
	thread->is_interrupting = false;
	return 0;
}

static int follow_child(struct tracer *tracer, pid_t pid, int link, const struct command *command,
			struct process **result, struct error *error)
{
	int status = attach_seize(pid, PTRACE_O_EXITKILL);
	struct stop stop = { 0 };

	if (status == 0) {
		send(link, "", 1, MSG_NOSIGNAL);
		if (!run_to_program(&tracer->waiter, pid, command->execs, &stop))
			return explain_early_end(link, &stop, error);
		status = adopt_child(tracer, pid, result);
	}
	if (status < 0) {
		kill(pid, SIGKILL);
		error_set(error, status, "cannot trace %s: %s", command->program,
			  process_strerror(status));
	}
	return status;
}

int launch_process(struct tracer *tracer, const struct launch *launch, struct process **result,
		   struct error *error)
{
	struct command command = { 0 };
	int link[2] = { -1, -1 }, status;
	pid_t pid = -1;

	if (build_command(&command, launch) &&
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) == 0)
		pid = fork();
	if (pid == 0) {
		close(link[0]);
		become_program(launch, command.words.items, link[1]);
	}
	if (pid < 0)
		status = error_system(error, -errno, "cannot start %s", launch->argv[0]);
	else
		status = follow_child(tracer, pid, link[0], &command, result, error);
	if (link[0] >= 0) {
		close(link[0]);
		close(link[1]);
	}
	array_free(&command.words);
	buffer_free(&command.script);
	free(command.program);
	return status;
}

void launch_reclaim_terminal(void)
{
	pid_t owner = tcgetpgrp(STDIN_FILENO);
	siginfo_t info;

	/* A detached program that kept the terminal would get SIGHUP when we, its session's leader,
	 * exit. */
	if (owner > 0 && owner != getpgrp() &&
	    ((kill(-owner, 0) < 0 && errno == ESRCH) ||
	     waitid(P_PGID, (id_t)owner, &info, WEXITED | WNOHANG | WNOWAIT) == 0))
		tcsetpgrp(STDIN_FILENO, getpgrp());
}
