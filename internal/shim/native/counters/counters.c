#include "counters/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "settings/settings.h"

// glibc 2.17 knows nothing of seals.
enum { ADD_SEALS = 1033, SEAL_SEAL = 1, SEAL_SHRINK = 2, SEAL_GROW = 4 };

static struct page private_page;
static _Atomic(struct page *) page = &private_page;
static pthread_once_t sharing = PTHREAD_ONCE_INIT;
static struct counters_start start;
static _Atomic bool slot_is_taken[PAGE_SLOTS];

// The file behind a shared page. Its inode tells it from whatever has the descriptor's
// number if the program has closed that.
static int descriptor;
static ino_t inode;

struct page *counters_page(void) { return page; }

const struct counters_start *counters_start(void) { return &start; }

slot_number counters_take_slot(void) {
	for (slot_number number = SHARED_SLOT + 1; number < PAGE_SLOTS; number++) {
		if (!slot_is_taken[number] && !atomic_exchange(&slot_is_taken[number], true)) return number;
	}
	return SHARED_SLOT;
}

void counters_free_slot(slot_number number) { slot_is_taken[number] = false; }

static ino_t inode_of(int file) {
	struct stat status;
	return fstat(file, &status) == 0 ? status.st_ino : 0;
}

// new_file returns a file for the page, or -1. A daemon may have closed its standard descriptors,
// and would then write its output into a page that had taken one's number.
static int new_file(void) {
	struct rlimit limit; // a file that goes over it raises a signal
	if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof *page) return -1;
	int file = (int)syscall(SYS_memfd_create, PAGE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (file < 0 || file > STDERR_FILENO) return file;
	int higher = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(file);
	return higher;
}

// map_new_page writes the page's first fields before it gives the file its size, so that no reader
// finds it blank. It seals that size, since a truncation by someone else would crash the program.
static struct page *map_new_page(int file) {
	const struct {
		char magic[sizeof page->magic];
		uint32_t version;
		uint8_t redirected;
	} first = {PAGE_MAGIC, PAGE_VERSION, real.redirected};
	if (pwrite(file, &first, offsetof(struct page, requested_mode), 0) < 0) return MAP_FAILED;
	if (ftruncate(file, sizeof *page) != 0) return MAP_FAILED;
	if (fcntl(file, ADD_SEALS, SEAL_SEAL | SEAL_SHRINK | SEAL_GROW) != 0) return MAP_FAILED;
	return mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

// mark_as_pageless lets "cudactx ps" tell this process from one that has not used CUDA. The mark is
// a mapping of the driver's file with permissions that nothing else has, and a child does not get it.
static void mark_as_pageless(void) {
	int file = open(real.path, O_RDONLY | O_CLOEXEC);
	if (file < 0) return;
	void *mark = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0);
	if (mark != MAP_FAILED) madvise(mark, 1, MADV_DONTFORK);
	close(file);
}

static void share(void) {
	start.wall = clock_now();
	start.cpu = clock_process_cpu();
	descriptor = new_file();
	struct page *shared = descriptor >= 0 ? map_new_page(descriptor) : MAP_FAILED;
	if (shared == MAP_FAILED) {
		if (descriptor >= 0) close(descriptor);
		mark_as_pageless();
		return;
	}
	inode = inode_of(descriptor);
	shared->own_queries = settings.queries;
	page = shared;
}

// Other threads wait until the page is there, or what they wrote next would be left in the private one.
void counters_share(void) {
	int saved = errno;
	pthread_once(&sharing, share);
	errno = saved;
}

// A child has figures of its own, and gets a page of its own if it uses CUDA.
void counters_after_fork(void) {
	if (page != &private_page) {
		munmap(page, sizeof *page);
		if (inode_of(descriptor) == inode) close(descriptor);
	}
	memset(&private_page, 0, sizeof private_page);
	page = &private_page;
	sharing = (pthread_once_t)PTHREAD_ONCE_INIT;
}
