/* What rsp-bench debugs:  debugged MODE COUNT [FILE] */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

unsigned long total;
char *buffer;
long buffer_size;

void ready(void)
{
}
void done(void)
{
}

/* Four instructions a turn.  Turn k adds k to rcx and 3 to rdx. */
void spin(void);
__asm__(".text\n.globl spin\n.type spin,@function\nspin:\n"
	"xor %eax,%eax\nxor %ecx,%ecx\nxor %edx,%edx\n"
	".globl spin_loop\nspin_loop:\n"
	"inc %rax\nadd %rax,%rcx\nadd $3,%rdx\njmp spin_loop\n"
	".size spin,.-spin\n");

void long_line(long n)
{
	/* The whole loop is one line, for `next`. */
	/* clang-format off */
	for (long i = 0; i < n; i++) total += i;
	/* clang-format on */
	total++;
	total++;
}

void hit(long i)
{
	total += i;
}

static pthread_barrier_t barrier;

static void park(long id)
{
	(void)id; /* for backtraces */
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
}

static void *worker(void *id)
{
	park((long)id);
	return NULL;
}

static void threads(long n)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 1 << 16);
	pthread_barrier_init(&barrier, NULL, n + 1);
	for (long id = 0; id < n; id++)
		if (pthread_create(&thread, &attr, worker, (void *)id))
			exit(1);
	pthread_barrier_wait(&barrier);
	for (long i = 0;; i++)
		hit(i);
}

static void libraries(long n)
{
	void (*entry)(void (*)(void)) = NULL;

	for (long i = 0; i < n; i++) {
		char name[64];
		snprintf(name, sizeof name, "lib/plugin%ld.so", i);
		void *handle = dlopen(realpath(name, NULL), RTLD_NOW);
		if (!handle)
			exit(1);
		entry = dlsym(handle, "plugin_entry");
	}
	entry(ready);
}

static void transfer(const char *name, const char *mode)
{
	FILE *file = fopen(name, mode);

	if (!file || !(*mode == 'r' ? fread(buffer, buffer_size, 1, file)
				    : fwrite(buffer, buffer_size, 1, file)))
		exit(1);
	fclose(file);
}

long descend(long depth)
{
	if (depth > 0)
		return descend(depth - 1) + depth;
	ready();
	long a = 1;
	long b = a + 2;
	long c = b * 5;
	total = a + b + c;
	return total;
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	long n = argc > 2 ? atol(argv[2]) : 0;

	if (!strcmp(mode, "spin"))
		spin();
	if (!strcmp(mode, "line"))
		long_line(n);
	if (!strcmp(mode, "calls"))
		for (long i = 0; i < n; i++)
			hit(i);
	if (!strcmp(mode, "threads"))
		threads(n);
	if (!strcmp(mode, "libraries"))
		libraries(n);
	if (!strcmp(mode, "descend"))
		descend(n);
	if (!strcmp(mode, "load") || !strcmp(mode, "save")) {
		buffer = malloc(buffer_size = n);
		memset(buffer, 0x55, n);
		if (*mode == 'l')
			transfer(argv[3], "r");
		ready();
		if (*mode == 's')
			transfer(argv[3], "w");
	}
	done();
	return 0;
}
