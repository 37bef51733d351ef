// Jobs with more than one plain thread, for tests of "cudactx ps" and "export". They run in real
// time, print their ID once they have used CUDA, and end when their input does.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "program.h"

static void announce_and_stay(void) {
	char byte;
	WANT_GT(dprintf(STDOUT_FILENO, "%d\n", getpid()), 0);
	while (read(STDIN_FILENO, &byte, 1) > 0) continue;
	_exit(0);
}

static void in_thread(void *(*run)(void *), void *argument) {
	pthread_t thread;
	WANT_EQ(pthread_create(&thread, NULL, run, argument), 0);
}

// hang waits for a kernel that takes an hour.
static void *hang(void *unused) {
	start(0);
	CUstream stream = new_stream();
	for (int second = 0; second < 900; second++) launch(stream, 4000 * MS, PLAIN);
	OK(cu.cuStreamSynchronize(stream));
	return unused;
}

static void *burn(void *name) {
	prctl(PR_SET_NAME, name);
	for (;;) continue;
	return NULL;
}

static void *stay(void *unused) {
	announce_and_stay();
	return unused;
}

// "beside NAME": one thread's wait sleeps, while another with that name burns a core.
SCENARIO(beside) {
	use_real_time();
	start(0);
	in_thread(hang, NULL);
	in_thread(burn, arguments[0]);
	announce_and_stay();
}

// "headless": the main thread ends, and another goes on waiting.
SCENARIO(headless) {
	use_real_time();
	start(0);
	in_thread(hang, NULL);
	in_thread(stay, NULL);
	pthread_exit(NULL);
}

// "titled": it writes zeros over its environment, as setproctitle does, and waits.
SCENARIO(titled) {
	use_real_time();
	start(0);
	for (char **entry = environ; *entry; entry++) memset(*entry, 0, strlen(*entry));
	in_thread(hang, NULL);
	announce_and_stay();
}

// "loaders COUNT": it forks children that never use CUDA, and waits. The last is made without libc's fork
// handlers, so it keeps its parent's counters, as every child does until it first runs.
SCENARIO(loaders) {
	use_real_time();
	start(0);
	for (int left = atoi(arguments[0]); left > 0; left--) {
		char byte;
		if ((left > 1 ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) _exit((int)read(STDIN_FILENO, &byte, 1));
	}
	in_thread(hang, NULL);
	announce_and_stay();
}

// "chooses": it asks for the driver's blocking wait by itself.
SCENARIO(chooses) {
	use_real_time();
	OK(cu.cuInit(0));
	OK(cu.cuDevicePrimaryCtxSetFlags_v2(0, 4));
	start(0);
	announce_and_stay();
}

// "unstarted": it has loaded the driver, as "import torch" does, and has not used it.
SCENARIO(unstarted) { announce_and_stay(); }

// "instance uuid|name": its device is a MIG instance, which shows by the given sign.
SCENARIO(instance) {
	use_real_time();
	*(strcmp(arguments[0], "uuid") == 0 ? &seen->card_has_other_uuid : &seen->has_mig_name) = true;
	start(0);
	announce_and_stay();
}
