// Functions that take the place of libc's, in the shim and the driver as well, so that a test can make
// up the time and count the sleeps. A C program links this file, and a Go program preloads it.
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "program.h"

_Atomic int real_yields;
void (*on_new_page)(void);
struct made_up_clock clock_state = {.now = 1000 * MS, .lateness_divisor = 1};

static __typeof__(clock_gettime) *real_clock;

__attribute__((constructor)) static void find_real_clock(void) { real_clock = dlsym(RTLD_NEXT, "clock_gettime"); }

void pass_time(int64_t length) { clock_state.now += length; }

int clock_gettime(clockid_t id, struct timespec *time) {
	if (clock_state.real_time) return real_clock(id, time);
	int64_t now = id == CLOCK_THREAD_CPUTIME_ID || id == CLOCK_PROCESS_CPUTIME_ID ? clock_state.cpu : clock_state.now;
	*time = (struct timespec){now / (1000 * MS), now % (1000 * MS)};
	if (clock_state.stall && now >= clock_state.stall_at) clock_state.now += clock_state.stall, clock_state.stall = 0;
	return 0;
}

long syscall(long number, ...) {
	va_list list;
	va_start(list, number);
	long first = va_arg(list, long), second = va_arg(list, long);
	va_end(list);
	if (number == SYS_memfd_create && on_new_page) on_new_page();
	if (number != SYS_nanosleep || clock_state.real_time) return ((__typeof__(syscall) *)dlsym(RTLD_NEXT, "syscall"))(number, first, second, 0L, 0L, 0L);
	const struct timespec *time = (void *)first;
	int64_t length = time->tv_sec * 1000 * MS + time->tv_nsec, late = length / clock_state.lateness_divisor;
	clock_state.last_sleep = length;
	length += clock_state.fixed_lateness + (late < clock_state.most_lateness ? late : clock_state.most_lateness);
	clock_state.now += length;
	clock_state.asleep += length;
	clock_state.cpu += clock_state.sleep_cost;
	if (length > clock_state.longest_sleep) clock_state.longest_sleep = length;
	clock_state.slack = prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0);
	WANT_LT(++clock_state.sleeps, 1000000); // or it hangs
	if (clock_state.on_sleep) clock_state.on_sleep();
	return clock_state.interrupted ? errno = EINTR, -1 : 0;
}

int sched_yield(void) { return real_yields++, 0; }

int mprotect(void *address, size_t length, int protection) {
	if (getenv("MPROTECT_FAILS") && length == 1) return errno = EACCES, -1;
	return ((__typeof__(mprotect) *)dlsym(RTLD_NEXT, "mprotect"))(address, length, protection);
}
