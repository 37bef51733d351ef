#include "counters.h"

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

#include "driver.h"
#include "report.h"

// glibc 2.17 knows nothing of seals.
enum { ADD_SEALS = 1033, SEAL_SEAL = 1, SEAL_SHRINK = 2, SEAL_GROW = 4 };

static struct page private_page;
static _Atomic(struct page *) page = &private_page;
static pthread_once_t sharing = PTHREAD_ONCE_INIT;

// The file behind a shared page. Its inode tells it from whatever has the descriptor's
// number if the program has closed that.
static int descriptor;
static ino_t inode;

struct page *counters_page(void) { return page; }

struct slot *counters_slot(void) {
	static _Atomic unsigned threads;
	static _Thread_local unsigned number; // from 1
	if (number == 0) number = ++threads;
	return &page->slots[number % PAGE_SLOTS];
}

static ino_t inode_of(int file) {
	struct stat status;
	return fstat(file, &status) == 0 ? status.st_ino : 0;
}

// map_new_page writes the page's first fields before it gives the file its size, so that no reader
// finds it blank. It seals that size, since a truncation by someone else would crash the program.
static struct page *map_new_page(int file) {
	const struct {
		char magic[sizeof page->magic];
		uint32_t version;
		uint8_t redirected;
	} start = {PAGE_MAGIC, PAGE_VERSION, real.redirected};
	if (pwrite(file, &start, offsetof(struct page, requested_mode), 0) < 0) return MAP_FAILED;
	if (ftruncate(file, sizeof *page) != 0) return MAP_FAILED;
	if (fcntl(file, ADD_SEALS, SEAL_SEAL | SEAL_SHRINK | SEAL_GROW) != 0) return MAP_FAILED;
	return mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void share(void) {
	report_start_clocks();
	struct rlimit limit; // a file that goes over it raises a signal
	if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof *page) return;
	descriptor = (int)syscall(SYS_memfd_create, PAGE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (descriptor < 0) return;
	inode = inode_of(descriptor);
	struct page *shared = map_new_page(descriptor);
	if (shared == MAP_FAILED) {
		close(descriptor);
	} else {
		page = shared;
	}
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
