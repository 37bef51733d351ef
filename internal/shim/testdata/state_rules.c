// Reads the thresholds and then activities, and prints the number of each one's state.
#include <stdio.h>

#include "../native/state.c"

int main(void) {
	struct thresholds *t = &states.limits;
	if (scanf("%lf %lf %lf %lf %lf", &t->hot, &t->notable, &t->little, &t->many_queries, &t->few_queries) != 5) return 1;
	for (struct activity a; scanf("%lf %lf %lf %lf %lf", &a.cpu, &a.asleep, &a.polling, &a.in_driver, &a.queries_per_second) == 5;) {
		printf("%d\n", state_of(a));
	}
	return 0;
}
