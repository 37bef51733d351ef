#include "state.h"

// This is writable so that the compiler does not fold in the zeros that Go replaces.
struct states states = {.magic = "cudactx/states:"};

static double least(double a, double b) { return a < b ? a : b; }
static double most(double a, double b) { return a > b ? a : b; }

enum state state_of(struct activity a) {
	const struct thresholds *limits = &states.limits;
	double spinning = least(a.polling + a.in_driver, a.cpu);
	double sleeping = a.asleep + most(a.in_driver - a.cpu, 0);
	double waiting = a.asleep + a.polling + a.in_driver;
	if (a.queries_per_second >= limits->many_queries && a.cpu - spinning >= limits->hot) return STATE_POLLING;
	if (spinning >= limits->notable * most(waiting, 1)) return STATE_SPINNING;
	if (sleeping >= limits->notable) return STATE_SLEEPING;
	if (a.cpu < limits->hot && (sleeping >= limits->little || a.queries_per_second >= limits->few_queries)) return STATE_SLEEPING;
	return a.cpu >= limits->notable ? STATE_HOST_BOUND : STATE_IDLE;
}
