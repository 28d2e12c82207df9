/* With -DLIBRARY, a library. Otherwise a program that is linked with it, or loads its argument. */
#include <dlfcn.h>
#include <stddef.h>

#ifdef LIBRARY
int setting = 1;

int scaled(int number)
{
	return number * setting;
}
#elif defined(LINKED)
extern int setting;
int scaled(int number);

int main(void)
{
	setting = 5;
	return scaled(4) != 20;
}
#else
int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		int (*scaled)(int) = (int (*)(int))dlsym(library, "scaled");

		if (scaled(i) != i || dlclose(library) != 0)
			return 1;
	}
	return 0;
}
#endif
