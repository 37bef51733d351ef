#include "counters.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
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
static _Atomic bool sharing_tried;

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

// map_new_page seals the file's size, since a truncation by someone else would crash us.
static struct page *map_new_page(int file) {
	const struct {
		char magic[sizeof page->magic];
		uint32_t version;
		uint8_t redirected;
	} start = {PAGE_MAGIC, PAGE_VERSION, real.redirected};
	if (pwrite(file, &start, offsetof(struct page, requested_mode), 0) < 0 || ftruncate(file, sizeof *page) != 0) return MAP_FAILED;
	if (fcntl(file, ADD_SEALS, SEAL_SEAL | SEAL_SHRINK | SEAL_GROW) != 0) return MAP_FAILED;
	return mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

void counters_share(void) {
	if (sharing_tried || atomic_exchange(&sharing_tried, true)) return;
	int saved = errno;
	report_start_clocks();
	struct rlimit limit; // going over it would raise a signal
	bool fits = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= sizeof *page;
	descriptor = fits ? (int)syscall(SYS_memfd_create, PAGE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
	if (descriptor >= 0) {
		struct page *shared = map_new_page(descriptor);
		inode = inode_of(descriptor);
		if (shared != MAP_FAILED) page = shared;
		if (shared == MAP_FAILED) close(descriptor);
	}
	errno = saved;
}

// A child has figures of its own, and gets a page of its own if it uses CUDA.
void counters_after_fork(void) {
	if (!sharing_tried) return;
	if (page != &private_page) {
		munmap(page, sizeof *page);
		if (inode_of(descriptor) == inode) close(descriptor);
	}
	page = memset(&private_page, 0, sizeof private_page);
	sharing_tried = false;
}
