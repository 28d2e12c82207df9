#include "client/capture/interrupt.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

int interrupt_open(struct interrupt *interrupt, struct error *error)
{
	struct sigaction hangup;
	sigset_t set;

	*interrupt = (struct interrupt){ 0 };
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGQUIT);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
		sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, &interrupt->old_mask);
	interrupt->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	return interrupt->fd < 0 ? error_system(error, -errno, "cannot wait for signals") : 0;
}

bool interrupt_take(struct interrupt *interrupt)
{
	struct signalfd_siginfo info;

	if (read(interrupt->fd, &info, sizeof(info)) != sizeof(info))
		return false;
	interrupt->signal = (int)info.ssi_signo;
	interrupt->is_from_terminal = info.ssi_code == SI_KERNEL;
	return true;
}
