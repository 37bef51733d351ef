#include "report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"
#include "counters.h"
#include "settings.h"

// sign_path is an empty directory that "cudactx bench" has made, and that goes at the first
// wait. A report at exit would miss the processes that are killed or call _exit.
static char sign_path[MAX_PATH];

static pid_t loaded_in;

void report_sign(void) {
	static _Atomic bool given;
	if (!sign_path[0] || given || atomic_exchange(&given, true)) return;
	int saved = errno;
	rmdir(sign_path);
	errno = saved;
}

static double seconds(nanoseconds time) { return (double)time / (double)SECOND; }

// used_cuda is false for a process that has only loaded the driver. The count of devices fails
// until the driver is started, and a forked child cannot use its parent's.
static bool used_cuda(const struct page *page) {
	int count = 0;
	for (int i = 0; i < MAX_DEVICES; i++) count += page->devices[i].used;
	return count > 0 || (getpid() == loaded_in && real.cuDeviceGetCount(&count) == CUDA_SUCCESS);
}

// The report is one write, so that those of several processes do not mix.
static void print_report(void) {
	static const char *const names[WAIT_KINDS] = {"stream", "event", "context", "copy", "full queue", "other"};
	enum { MAX_LINE = 160 };
	const struct page *page = counters_page();
	if (!used_cuda(page)) return;

	char lines[MAX_LINE * WAIT_KINDS] = "", text[sizeof lines + 2L * MAX_LINE];
	int length = 0;
	for (int kind = 0; kind < WAIT_KINDS; kind++) {
		uint64_t waits = 0, asleep = 0, polling = 0;
		for (const struct slot *slot = page->slots; slot < page->slots + PAGE_SLOTS; slot++) {
			waits += slot->waits[kind];
			asleep += (uint64_t)slot->asleep[kind];
			polling += (uint64_t)slot->polling[kind];
		}
		if (waits == 0) continue;
		length += snprintf(lines + length, MAX_LINE, "cudactx:   %-10s %9" PRIu64 " waits %10.3f s asleep %9.3f s polling\n", names[kind],
		                   waits, seconds((nanoseconds)asleep), seconds((nanoseconds)polling));
	}
	length = snprintf(text, sizeof text, "cudactx: process %d: %s\n%s%s", getpid(), length ? "intercepted these waits" : "no wait was intercepted", lines,
	                  real.redirected ? "" : "cudactx:   the driver could not be redirected, so block and adaptive only set its blocking flag\n");
	if (write(STDERR_FILENO, text, (size_t)length) < 0) return; // there is nowhere else to say so
}

void report_at_load(void) {
	loaded_in = getpid();
	const char *path = secure_getenv("CUDACTX_BENCH_SIGN");
	if (path && snprintf(sign_path, sizeof sign_path, "%s", path) >= MAX_PATH) sign_path[0] = 0;
	if (settings.report && atexit(print_report) != 0) settings.report = false;
}
