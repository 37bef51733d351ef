// A program's own dl_iterate_phdr, which must not be called before its constructor has run.
#include <link.h>
#include <stdlib.h>

static int is_ready;

__attribute__((constructor)) static void prepare(void) { is_ready = 1; }

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
	if (!is_ready) abort();
	return 0;
}
