/*
 * Waits that fail with EINTR after a stop. Each case makes one while a thread or a child keeps
 * disturbing it, and returns its result. The disturbance lasts until the wait has ended. With
 * an argument it is only the debugger's, at disturb().
 */
#include <errno.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/programs/cases.h"

enum {
	MILLISECONDS = 100
};

static const struct timespec limit = { .tv_nsec = MILLISECONDS * 1000000L };
static volatile int has_ended;
static pthread_t waiter;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static OPAQUE void disturb(void)
{
	if (!arguments[0])
		pthread_kill(waiter, SIGWINCH); /* natively, an ignored signal wakes nobody */
}

static void *keep_disturbing(void *unused)
{
	while (!has_ended) {
		disturb();
		usleep(MILLISECONDS * 100);
	}
	return unused;
}

static long run(long (*wait_once)(void))
{
	long start = now(), result;
	pthread_t thread;

	waiter = pthread_self();
	has_ended = 0;
	REQUIRE(pthread_create(&thread, NULL, keep_disturbing, NULL) == 0);
	result = wait_once();
	result = result < 0 ? -errno : result;
	has_ended = 1;
	REQUIRE(now() - start >= MILLISECONDS - 1);
	pthread_join(thread, NULL);
	return result;
}

static long for_epoll(void)
{
	struct epoll_event event;

	return epoll_wait(epoll_create1(0), &event, 1, MILLISECONDS);
}

static long for_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	return sigtimedwait(&set, NULL, &limit);
}

static long for_semaphore(void)
{
	int id = semget(IPC_PRIVATE, 1, 0600), result, error;

	result = semtimedop(id, &(struct sembuf){ .sem_op = -1 }, 1, &limit);
	error = errno;
	semctl(id, 0, IPC_RMID);
	errno = error;
	return result;
}

static long for_aio(void)
{
	aio_context_t context = 0;
	struct io_event event;

	REQUIRE(syscall(SYS_io_setup, 1, &context) == 0);
	return syscall(SYS_io_getevents, context, 1, 1, &event, &limit);
}

static int with_timeouts(int fd)
{
	struct timeval time = { .tv_usec = MILLISECONDS * 1000L };

	REQUIRE(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time)) == 0);
	REQUIRE(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof(time)) == 0);
	return fd;
}

static int one_end(void)
{
	int ends[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	return with_timeouts(ends[0]);
}

static long for_recv(void)
{
	return recv(one_end(), &(char){ 0 }, 1, 0);
}

static long for_write(void)
{
	static const char data[4096];
	int fd = one_end();

	while (send(fd, data, sizeof(data), MSG_DONTWAIT) > 0)
		continue;
	return write(fd, data, sizeof(data));
}

/* With no name given, the kernel picks an abstract one. */
static int listening(struct sockaddr_un *address, socklen_t *size)
{
	int fd = with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0));

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	*size = sizeof(*address);
	REQUIRE(bind(fd, (void *)address, sizeof(sa_family_t)) == 0 && listen(fd, 0) == 0);
	REQUIRE(getsockname(fd, (void *)address, size) == 0);
	return fd;
}

static long for_accept(void)
{
	struct sockaddr_un address;
	socklen_t size;

	return accept(listening(&address, &size), NULL, NULL);
}

static long for_connect(void)
{
	struct sockaddr_un address;
	socklen_t size;

	listening(&address, &size);
	REQUIRE(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, size) == 0);
	return connect(with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&address, size);
}

static long times_out(void)
{
	REQUIRE(run(for_epoll) == 0);
	REQUIRE(run(for_signal) == -EAGAIN);
	REQUIRE(run(for_semaphore) == -EAGAIN);
	REQUIRE(run(for_aio) == 0);
	REQUIRE(run(for_recv) == -EAGAIN);
	REQUIRE(run(for_write) == -EAGAIN);
	REQUIRE(run(for_accept) == -EAGAIN);
	REQUIRE(run(for_connect) == -EAGAIN);
	return 0;
}

static int ends[2];

static void on_alarm(int number)
{
	(void)number;
}

static void *write_later(void *unused)
{
	usleep(MILLISECONDS * 1200);
	REQUIRE(write(ends[1], "", 1) == 1);
	return unused;
}

static long for_data(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);
	pthread_t thread;

	REQUIRE(pipe(ends) == 0 && epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event) == 0);
	REQUIRE(pthread_create(&thread, NULL, write_later, NULL) == 0);
	return epoll_wait(epoll, &event, 1, 1000000);
}

static long for_handler(void)
{
	struct sigevent to_waiter = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	struct epoll_event event;
	timer_t timer;
	int result;

	to_waiter._sigev_un._tid = gettid();
	signal(SIGALRM, on_alarm);
	REQUIRE(timer_create(CLOCK_MONOTONIC, &to_waiter, &timer) == 0);
	timer_settime(timer, 0, &(struct itimerspec){ limit, limit }, NULL);
	result = epoll_wait(epoll_create1(0), &event, 1, 1000000);
	timer_delete(timer);
	return result;
}

/* A deadline is dropped with its wait, and a handler still ends a wait. */
static long ends_otherwise(void)
{
	REQUIRE(run(for_data) == 1);
	REQUIRE(run(for_handler) == -EINTR);
	return run(for_epoll);
}

static void raise_ignored_signal(int number)
{
	(void)number;
	raise(SIGWINCH);
}

/* The ignored signal is blocked in the handler, and so stops the thread as the handler returns. */
static long stops_after_a_handler(void)
{
	struct sigaction action = { .sa_handler = raise_ignored_signal };
	struct itimerval once = { .it_value.tv_usec = MILLISECONDS * 1000L };
	int epoll = epoll_create1(0);
	struct epoll_event event;

	sigaddset(&action.sa_mask, SIGWINCH);
	REQUIRE(sigaction(SIGALRM, &action, NULL) == 0);
	for (int i = 0; i < 3; i++) {
		REQUIRE(setitimer(ITIMER_REAL, &once, NULL) == 0);
		REQUIRE(epoll_wait(epoll, &event, 1, 1000000) == -1 && errno == EINTR);
	}
	return run(for_epoll);
}

/* One disturbance, late in the wait. Timing the wait from that moment would make it 1.8 s. */
static long is_disturbed_late(void)
{
	struct epoll_event event;
	long start = now();

	if (fork() == 0) {
		usleep(800000);
		_exit(0);
	}
	REQUIRE(epoll_wait(epoll_create1(0), &event, 1, 1000) == 0);
	return now() - start >= 999 && now() - start < 1799;
}

RUN_CASES(CASE(times_out), CASE(ends_otherwise), CASE(stops_after_a_handler),
	  CASE(is_disturbed_late))
