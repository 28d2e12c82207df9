/* Cases for time travel. Each gives note() values that a replay could not work out for itself. */
#include <cpuid.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <immintrin.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <x86intrin.h>

#include "tests/programs/cases.h"

enum {
	PAGE = 4096,
	THREADS = 3,
};

static volatile long counter, flag;
static __thread volatile long own;

static OPAQUE void note(long value)
{
	__asm__ volatile("" : : "r"(value));
}

static OPAQUE long twice(long value)
{
	counter = -1;
	printf("twice %ld\n", value);
	fflush(stdout);
	return 2 * value;
}

static long random_value(void)
{
	long value;

	REQUIRE(getrandom(&value, sizeof(value), 0) == sizeof(value));
	return value;
}

static void *map(size_t size, int protection, int flags, int fd)
{
	void *memory = mmap(NULL, size, protection, flags, fd, 0);

	REQUIRE(memory != MAP_FAILED);
	return memory;
}

static long counts(void)
{
	for (int i = 1; i <= 10; i++) {
		own = counter = 100 * i;
		note(i);
	}
	return counter == 1000 ? 1 : twice(0);
}

static long system_calls(void)
{
	long sent = random_value(), got[2] = { 0 };
	struct iovec halves[] = { { got, 4 }, { (char *)got + 4, 4 } };
	struct epoll_event event = { EPOLLIN, { .u64 = (uint64_t)sent } };
	int ends[2], epoll = epoll_create1(0);

	REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
	for (int i = 0; i < 3; i++, sent++)
		REQUIRE(write(ends[0], &sent, sizeof(sent)) == sizeof(sent));
	REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[1], &event) == 0);
	REQUIRE(epoll_wait(epoll, memset(&event, 0, sizeof(event)), 1, -1) == 1);
	note((long)event.data.u64);
	note(read(ends[1], got, sizeof(got)) + got[0]);
	note(readv(ends[1], halves, 2) + got[0]);
	note(recvmsg(ends[1], &(struct msghdr){ .msg_iov = halves, .msg_iovlen = 2 }, 0) + got[0]);
	for (int i = 0; i < 3; i++) {
		long *block = malloc(1 << 20);

		block[0] = random_value();
		block = realloc(block, 8 << 20);
		note(block[0]);
		free(block);
	}
	return 0;
}

static long clocks(void)
{
	struct timespec now;
	unsigned processor;

	for (int i = 0; i < 30000; i++) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		counter += now.tv_nsec + (long)__rdtsc() + (long)__rdtscp(&processor) + processor;
		if (i % 10000 == 0)
			note(counter + time(NULL));
	}
	return 0;
}

static __attribute__((target("rdrnd"))) long instructions(void)
{
	unsigned long long value = 0;
	unsigned a, b, c = 0, d;
	fenv_t environment;

	__get_cpuid(1, &a, &b, &c, &d);
	note(b);
	for (int i = 0; i < 3 && (c & bit_RDRND); i++)
		note(_rdrand64_step(&value) + (long)value);
	counter = (long)((long double)counter * 1.5L);
	fegetenv(&environment);
	note(environment.__eip);
	return 0;
}

/* glibc reads the number from the thread's rseq area. */
static long processors(void)
{
	cpu_set_t allowed, one;

	REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE && seen < 4; cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (CPU_ISSET(cpu, &allowed) && sched_setaffinity(0, sizeof(one), &one) == 0)
			note(sched_getcpu() + 100 * seen++);
	}
	return 0;
}

static void on_alarm(int number)
{
	(void)number;
	note(counter);
	if (++flag < 8)
		ualarm(2000, 0);
}

static long signals(void)
{
	static char from[4 << 20], to[sizeof(from)];

	signal(SIGALRM, on_alarm);
	ualarm(2000, 0);
	while (flag < 3)
		counter++;
	while (flag < 6) {
		void *source = from, *target = to;
		size_t size = sizeof(to);

		from[counter++ % PAGE]++;
		__asm__ volatile("rep movsb" : "+S"(source), "+D"(target), "+c"(size) : : "memory");
	}
	while (flag < 8)
		usleep(10000);
	return flag;
}

static void run_threads(void *(*run)(void *))
{
	pthread_t threads[THREADS];

	for (long i = 0; i < THREADS; i++)
		REQUIRE(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
	for (long i = 0; i < THREADS; i++)
		REQUIRE(pthread_join(threads[i], NULL) == 0);
}

static OPAQUE long plus_one(long value)
{
	return value + 1;
}

static void *add_racily(void *number)
{
	own = (long)number;
	for (int i = 0; i < 3000000; i++)
		counter = plus_one(counter);
	note(counter);
	return NULL;
}

static long data_race(void)
{
	run_threads(add_racily);
	note(counter);
	return 0;
}

static void *spin_for_turn(void *number)
{
	for (long round = 0; round < 2; round++) {
		long spins = 0;

		while (flag != round * THREADS + (long)number)
			spins++;
		note(spins);
		flag++;
	}
	return NULL;
}

static long spin_locks(void)
{
	run_threads(spin_for_turn);
	return flag;
}

static int pipe_ends[2];

static void *read_into_flag(void *number)
{
	long spins = 0, value = 1;

	if ((long)number == 0) {
		REQUIRE(read(pipe_ends[0], (void *)&flag, sizeof(flag)) == sizeof(flag));
	} else if ((long)number == 1) {
		usleep(10000);
		note(0); /* a stop here interrupts the read */
		usleep(10000);
		REQUIRE(write(pipe_ends[1], &value, sizeof(value)) == sizeof(value));
	}
	while (!flag)
		spins++;
	note(spins);
	return NULL;
}

static long races_with_kernel(void)
{
	REQUIRE(pipe(pipe_ends) == 0);
	run_threads(read_into_flag);
	return flag;
}

static void *outlive_leader(void *leader)
{
	REQUIRE(pthread_join((pthread_t)leader, NULL) == 0);
	note(random_value());
	done();
	puts("leader_exits: 0");
	exit(0);
}

static long leader_exits(void)
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, outlive_leader, (void *)pthread_self()) == 0);
	pthread_exit(NULL);
}

static void *add_briefly(void *number)
{
	for (int i = 0; i < 20000; i++)
		counter = plus_one(counter);
	return number;
}

/* Threads this short seldom overlap unless their turns are shuffled. */
static long brief_race(void)
{
	int rounds = 0;

	do {
		counter = 0;
		run_threads(add_briefly);
	} while (counter == THREADS * 20000L && ++rounds < 2000);
	note(counter);
	return counter < THREADS * 20000L;
}

static void write_function(unsigned char *code, int value)
{
	code[0] = 0xb8; /* mov $value, %eax; ret */
	memcpy(code + 1, &value, sizeof(value));
	code[5] = 0xc3;
}

static long compiles(void)
{
	int fd = memfd_create("code", 0), all = PROT_READ | PROT_WRITE | PROT_EXEC;
	unsigned char *open = map(PAGE, all, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	unsigned char *guarded = map(PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	unsigned char *written, *run;

	REQUIRE(ftruncate(fd, PAGE) == 0);
	written = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
	run = map(PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd);
	for (int i = 0; i < 3; i++) {
		write_function(open, (int)random_value());
		note(((int (*)(void))open)());
		REQUIRE(mprotect(guarded, PAGE, PROT_READ | PROT_WRITE) == 0);
		write_function(guarded, (int)random_value());
		REQUIRE(mprotect(guarded, PAGE, PROT_READ | PROT_EXEC) == 0);
		note(((int (*)(void))guarded)());
		write_function(written, (int)random_value());
		note(((int (*)(void))run)());
	}
	return 0;
}

/* As the JVM does to tell a 386 from later CPUs, from code that it has written itself. */
static long checks_alignment(void)
{
	static const char toggles[] = "\x9c\x81\x34\x24\x00\x00\x04\x00\x9d" /* pushf; xor; popf */
				      "\x9c\x58\x9c\x81\x34\x24\x00\x00\x04\x00\x9d\xc3";
	char *code = map(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	note(((long (*)(void))memcpy(code + 2, toggles, sizeof(toggles)))());
	return 0;
}

static long loads_library(void)
{
	for (int i = 0; i < 2; i++) {
		void *library = dlopen(i ? "libutil.so.1" : "libresolv.so.2", RTLD_NOW);

		REQUIRE(library);
		note((long)dlsym(library, "inet_net_pton") + i);
		REQUIRE(dlclose(library) == 0);
	}
	return 0;
}

/* The unknown call forces a snapshot while the library is mapped. */
static long keeps_library(void)
{
	void *library = dlopen(arguments[0], RTLD_NOW);
	struct link_map *object;

	REQUIRE(library && dlinfo(library, RTLD_DI_LINKMAP, &object) == 0);
	note(*(long *)object->l_addr);
	syscall(SYS_ioprio_get, 1, 0);
	note(object->l_ld->d_tag);
	return dlclose(library);
}

static long changing_file(void)
{
	int fd = open(arguments[0], O_RDWR | O_CREAT, 0600);
	volatile long *private, *shared;

	REQUIRE(ftruncate(fd, PAGE) == 0);
	private = map(PAGE, PROT_READ, MAP_PRIVATE, fd);
	shared = map(PAGE, PROT_READ, MAP_SHARED, fd);
	for (int i = 0; i < 3; i++) {
		long value = random_value();

		REQUIRE(pwrite(fd, &value, sizeof(value), 0) == sizeof(value));
		note(*private);
		note(*shared);
	}
	return ftruncate(fd, 0);
}

static long shared_memory(void)
{
	long *shared = map(16 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	static long copy[8 * PAGE / sizeof(long)];
	pid_t child = fork();

	while (child == 0) {
		if (__atomic_add_fetch(&shared[0], 1, __ATOMIC_RELAXED) < 0 || getppid() == 1)
			_exit(0);
	}
	for (int i = 0; i < 3; i++) {
		long seen = *(volatile long *)shared;

		while (*(volatile long *)shared == seen)
			continue;
		note(__atomic_add_fetch(&shared[0], 1000, __ATOMIC_SEQ_CST));
		memcpy(copy, shared, sizeof(copy) - (size_t)flag);
		note(copy[0]);
	}
	kill(child, SIGKILL);
	return waitpid(child, NULL, 0) == child;
}

static long children(void)
{
	char *command[] = { "/bin/sh", "-c", "exit 3", NULL };
	int status, spawned;
	pid_t child = fork();

	if (child == 0)
		_exit(2);
	REQUIRE(waitpid(child, &status, 0) == child);
	note(child);
	REQUIRE(posix_spawn(&child, command[0], NULL, NULL, command, NULL) == 0);
	REQUIRE(waitpid(child, &spawned, 0) == child);
	note(child);
	return 10 * WEXITSTATUS(status) + WEXITSTATUS(spawned);
}

static long unknown_call(void)
{
	long sent = random_value();

	note(sent);
	REQUIRE(process_vm_readv(getpid(), &(struct iovec){ (void *)&counter, sizeof(counter) }, 1,
				 &(struct iovec){ &sent, sizeof(sent) }, 1, 0) == sizeof(sent));
	note(counter);
	return counter == sent;
}

/* Whether xsave counts cleared registers as in use is up to the CPU, and can change at any stop. */
static long saves_cleared_registers(void)
{
	static struct {
		_Alignas(64) uint32_t legacy[128];
		uint64_t in_use, rest[7];
	} cleared = { .legacy[6] = 0x1f80 /* MXCSR */ }, saved;

	for (int i = 0; i < 4; i++) {
		__asm__ volatile("mov $2, %%eax; xrstor %1;"
				 "mov %2, %%eax; syscall; mov $2, %%eax; xsave %0"
				 : "+m"(saved)
				 : "m"(cleared), "i"(SYS_process_vm_readv), "d"(0)
				 : "rax", "rcx", "r11", "memory");
		note((long)saved.in_use);
	}
	return 0;
}

static long unforked_memory(void)
{
	volatile long *hidden =
		map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	volatile long *wiped = hidden + PAGE / sizeof(long);

	REQUIRE(madvise((void *)hidden, PAGE, MADV_DONTFORK) == 0);
	REQUIRE(madvise((void *)wiped, PAGE, MADV_WIPEONFORK) == 0);
	*hidden = random_value();
	*wiped = random_value();
	unknown_call();
	note(*hidden);
	note(*wiped);
	return 0;
}

static long execs(void)
{
	execl("/proc/self/exe", "travel", "counts", NULL);
	return -1;
}

static long crashes(void)
{
	counter = 7;
	return *(volatile long *)flag;
}

static long returns_to_nowhere(void)
{
	__asm__ volatile("movabs $0x4141414141414141, %rax; push %rax; ret");
	return 0;
}

static long aborts(void)
{
	abort();
}

static long appends(void)
{
	int fd = open(arguments[0], O_WRONLY | O_CREAT | O_APPEND, 0600);
	char *shared;

	REQUIRE(write(fd, "a", 1) == 1);
	shared = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, open(arguments[0], O_RDWR));
	(*shared)++;
	REQUIRE(write(fd, "z", 1) == 1);
	return 0;
}

/* The test makes the file old and large, so that a history does not copy it. */
static long unprotects(void)
{
	char *shared = map(PAGE, PROT_READ, MAP_SHARED, open(arguments[0], O_RDWR));

	syscall(SYS_ioprio_get, 1, 0);
	REQUIRE(mprotect(shared, PAGE, PROT_READ | PROT_WRITE) == 0);
	note(++*shared);
	return 0;
}

/* Reads far more than the smallest history can hold. */
static long reads_much(void)
{
	static char block[64 << 10];
	int fd = open("/dev/urandom", O_RDONLY);

	for (int i = 0; i < 400; i++)
		REQUIRE(read(fd, block, sizeof(block)) > 0);
	note(block[0]);
	return 0;
}

static long waits_for_flag(void)
{
	long spins = 0;

	puts("spinning");
	fflush(stdout);
	while (!flag)
		spins++;
	note(spins);
	return 0;
}

static void on_child(int number)
{
	(void)number;
	flag = 1;
}

/* Works until its input ends, and says whether it has seen a child, a signal or a descriptor. */
static long looks_for_traces(void)
{
	int first_free = dup(0);

	close(first_free);
	signal(SIGCHLD, on_child);
	puts("working");
	fflush(stdout);
	while (poll(&(struct pollfd){ .fd = 0, .events = POLLIN }, 1, 0) == 0) {
		int fd = dup(0);

		REQUIRE(fd == first_free && close(fd) == 0);
		REQUIRE(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
		for (int i = 0; i < 1000000; i++)
			counter++;
		note(counter);
	}
	return flag;
}

/* As V8 does, it keeps a large mapping from forks, and uses a little of it. */
static long reserves_much(void)
{
	const size_t size = (size_t)64 << 30;
	char *memory =
		map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	REQUIRE(madvise(memory, size, MADV_DONTFORK) == 0);
	memory[size / 2] = (char)random_value();
	unknown_call();
	note(memory[size / 2]);
	return memory[0];
}

RUN_CASES(CASE(reserves_much), CASE(counts), CASE(system_calls), CASE(clocks), CASE(instructions),
	  CASE(processors), CASE(signals), CASE(data_race), CASE(spin_locks),
	  CASE(races_with_kernel), CASE(leader_exits), CASE(brief_race), CASE(compiles),
	  CASE(checks_alignment), CASE(loads_library), CASE(keeps_library), CASE(changing_file),
	  CASE(shared_memory), CASE(children), CASE(unknown_call), CASE(unforked_memory),
	  CASE(saves_cleared_registers), CASE(execs), CASE(crashes), CASE(returns_to_nowhere),
	  CASE(aborts), CASE(appends), CASE(unprotects), CASE(reads_much), CASE(waits_for_flag),
	  CASE(looks_for_traces))
