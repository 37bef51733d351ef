// A program that takes the steps on its command line, and prints what some of them find:
//
//   open:FILE, deep:FILE  load a library, the second with RTLD_DEEPBIND; later steps use it
//   close                 unload the latest
//   symbol                who answers for a wrapped call: "shim", or the file that does
//   bound                 the same, for each way in which bound.c is bound to that call
//   shims                 how many shims are loaded
//   join:FILE             load the shim into the running process, and print its state
//   race:FILE             have another thread begin to load slow.c while the shim is joining
//   deny                  forbid memory that is, or has been, both writable and executable
//   start                 start CUDA and a context, and print its true flags
//   env:NAME, dlerror     a variable, and the system loader's pending error
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *libraries[8];
static int depth;

static void *need(void *found) {
	if (!found) printf("%s\n", dlerror()), exit(1);
	return found;
}

static void *function(const char *name) { return need(dlsym(libraries[depth], name)); }

static void print_owner(void *address) {
	Dl_info info;
	puts(!dladdr(address, &info) ? "nobody" : strstr(info.dli_fname, "libcudactx-shim.so") ? "shim" : info.dli_fname);
}

static int count_shim(struct dl_phdr_info *info, size_t size, void *count) {
	*(int *)count += strstr(info->dlpi_name, "libcudactx-shim.so") != NULL;
	return 0;
}

static const char *slow_library;
static pthread_t loader;
static _Atomic int is_binding;

static void *load_slowly(void *file) { return need(dlopen(file, RTLD_NOW)); }

// while_binding is called by slow.c, when the system loader has bound it to the driver but has more to write.
void while_binding(void) {
	is_binding = 1;
	usleep(200000);
}

// The shim's first change of protection comes before it has patched the driver's symbols.
int mprotect(void *address, size_t length, int protection) {
	const char *file = __atomic_exchange_n(&slow_library, NULL, __ATOMIC_SEQ_CST);
	if (file) {
		pthread_create(&loader, NULL, load_slowly, (void *)file);
		while (!is_binding) usleep(1000);
	}
	return syscall(SYS_mprotect, address, length, protection);
}

static void start(void) {
	void *context;
	((int (*)(unsigned))function("cuInit"))(0);
	((int (*)(void **, int))function("cuDevicePrimaryCtxRetain"))(&context, 0);
	((int (*)(void *))function("cuCtxPushCurrent_v2"))(context);
	printf("%u\n", ((unsigned (*)(void))function("true_flags"))());
}

static void take(const char *step, const char *operand) {
	enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
	int count = 0;
	if (!strcmp(step, "open")) libraries[++depth] = need(dlopen(operand, RTLD_NOW));
	if (!strcmp(step, "deep")) libraries[++depth] = need(dlopen(operand, RTLD_NOW | RTLD_DEEPBIND));
	if (!strcmp(step, "close")) dlclose(libraries[depth--]);
	if (!strcmp(step, "symbol")) print_owner(function("cuCtxSynchronize"));
	if (!strcmp(step, "bound")) ((void (*)(void (*)(void *)))function("show_bindings"))(print_owner);
	if (!strcmp(step, "shims")) dl_iterate_phdr(count_shim, &count), printf("%d\n", count);
	if (!strcmp(step, "join")) printf("%d\n", ((int (*)(void))need(dlsym(need(dlopen(operand, RTLD_NOW | RTLD_GLOBAL)), "cudactx_join")))());
	if (!strcmp(step, "race")) slow_library = operand;
	if (!strcmp(step, "deny") && prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L) != 0) puts("cannot deny");
	if (!strcmp(step, "start")) start();
	if (!strcmp(step, "env")) puts(getenv(operand) ?: "unset");
	if (!strcmp(step, "dlerror")) puts(dlerror() ?: "none");
}

int main(int count, char **words) {
	for (int i = 1; i < count; i++) {
		char *operand = words[i];
		const char *step = strsep(&operand, ":");
		take(step, operand);
	}
	if (loader) pthread_join(loader, NULL);
}
