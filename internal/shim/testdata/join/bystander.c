// A program that never uses CUDA. It prints what the first stage might have disturbed. For each library
// that it is given, a thread loads and unloads that many times.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef STATIC
static void *load_often(void *file) { return NULL; }
#define dlerror() NULL
#else
static void *load_often(void *file) {
	for (int i = 0; i < 300; i++) {
		void *library = dlopen(file, RTLD_NOW);
		if (!library) puts(dlerror()), exit(1);
		dlclose(library);
	}
	return NULL;
}
#endif

int main(int count, char **words) {
	int first_errno = errno;
	const char *pending = dlerror(), *variable = getenv("BYSTANDER");
	printf("errno %d, error %s, variable %s\n", first_errno, pending ? pending : "none", variable ? variable : "unset");
	pthread_t threads[8];
	for (int i = 1; i < count; i++) pthread_create(&threads[i], NULL, load_often, words[i]);
	for (int i = 1; i < count; i++) pthread_join(threads[i], NULL);
	return 7;
}
