// Jobs that run in real time, for tests of "cudactx ps", "set", "bench" and the report.
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "program.h"

static void do_step(const char *kind) {
	if (strcmp(kind, "rests") == 0) {
		usleep(10000);
	} else if (strcmp(kind, "computes") == 0) {
		for (clock_t until = clock() + CLOCKS_PER_SEC / 100; clock() < until;) continue;
	} else if (strcmp(kind, "queries") == 0) {
		launch(NULL, 10 * MS, PLAIN);
		while (cu.cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY) continue;
	} else {
		WANT(strcmp(kind, "waits") == 0 || strcmp(kind, "hangs") == 0);
		launch(NULL, kind[0] == 'w' ? 10 * MS : 60000 * MS, PLAIN);
		OK(cu.cuStreamSynchronize(NULL));
	}
}

static bool input_has_ended(void) {
	char byte;
	return read(STDIN_FILENO, &byte, 1) == 0;
}

// run_job prints its ID once it has used CUDA. It does at least so many steps of 10 ms, and goes on until its input ends.
static void run_job(const char *kind, int steps) {
	use_real_time();
	start(0);
	WANT_EQ(fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK), 0);
	WANT_GT(dprintf(STDOUT_FILENO, "%d\n", getpid()), 0);
	while (steps-- > 0 || !input_has_ended()) do_step(kind);
}

// "job KIND [STEPS]"
SCENARIO(job) { run_job(arguments[0], arguments[1] ? atoi(arguments[1]) : 0); }

// "workers KIND KIND [STEPS]" is a job with a forked worker, each of its own kind. Neither runs its exit handlers.
SCENARIO(workers) {
	use_real_time();
	start(0);
	pid_t worker = fork();
	run_job(arguments[worker == 0], arguments[2] ? atoi(arguments[2]) : 0);
	if (worker > 0) waitpid(worker, NULL, 0);
	_exit(0);
}
