// Drives parts of the shim directly, where a scenario for each case would be too slow, or could not
// bring the case about.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/table.c"
#include "report/command.c"
#include "report/state.c"
#include "settings/mode_text.c"
#include "waiting/history.c"
#include "waiting/prediction.c"
#include "want.h"

// read_texts prints what the shim makes of each text on standard input, as a mode and as a switch. A zero byte ends each.
static void read_texts(void) {
	char *text = NULL;
	size_t size = 0;
	while (getdelim(&text, &size, 0, stdin) > 0) {
		int mode = parse_bare_mode(text);
		printf("%s,%s\n", mode == NO_MODE ? "empty" : mode == NOT_A_MODE ? "other" : mode_names[mode], parse_switch(text) ? "true" : "false");
	}
}

// name_states prints the state for each set of figures on standard input, and last the one that needs none.
static void name_states(void) {
	for (double figures[FIGURES]; fread(figures, sizeof figures, 1, stdin) == 1;) puts(state_of(figures));
	puts(state_without_pause());
}

enum { KEYS = 8 };
static _Atomic table_key keys[KEYS];

// add_and_remove fails if another thread takes its entry.
static void *add_and_remove(void *key) {
	for (int i = 0; i < 1000000; i++) {
		WANT_EQ(keys[table_add(keys, KEYS, (table_key)key)], (table_key)key);
		table_remove(keys, KEYS, (table_key)key);
	}
	return NULL;
}

// share_table fails if a table with room loses a key, or a full one does not take a new key.
static void share_table(void) {
	pthread_t other;
	WANT_EQ(pthread_create(&other, NULL, add_and_remove, (void *)1), 0);
	add_and_remove((void *)2);
	WANT_EQ(pthread_join(other, NULL), 0);
	WANT_LT(table_find(keys, KEYS, 0), 0);
	for (table_key key = 1; key < 1000; key++) {
		int index = table_add(keys, KEYS, key);
		WANT_EQ(table_find(keys, KEYS, key), index);
	}
	for (int i = 0; i < KEYS; i++) WANT_GE(keys[i], 500); // no entry is kept for ever
}

// Each piece of this work ends 5 ms after it began, however long it takes to queue.
static struct work steady_work(nanoseconds queuing) { return (struct work){.signature = 1, .source = 2, .began_at = SECOND, .queued_at = SECOND + queuing}; }

static const struct span steady_end = {SECOND + 5 * MILLISECOND, SECOND + 5 * MILLISECOND + MICROSECOND};

static void learn_steady_work(void) {
	for (int i = 0; i < SAMPLES; i++) learn(steady_work(i * 100 * MICROSECOND), steady_end);
}

// A narrow window is no use once it has passed: the wait would only find its work overdue.
static void predict_overdue(void) {
	learn_steady_work();
	struct work in_time = steady_work(MILLISECOND), held_up = steady_work(20 * MILLISECOND);
	WANT_EQ(predict(in_time, in_time.queued_at).origin, in_time.began_at);
	struct prediction prediction = predict(held_up, held_up.queued_at);
	WANT_EQ(prediction.origin, held_up.queued_at);
	WANT_GT(prediction.window.from, 3 * MILLISECOND);
}

// Past waits that another thread is using are neither read nor written, nor given up in its place.
static void predict_in_use(void) {
	learn_steady_work();
	struct work work = steady_work(0);
	struct past *own = use_past(&by_signature, table_find(by_signature.keys, MAX_KEYS, work.signature), work.signature);
	struct past *stand_in = use_past(&by_source, table_find(by_source.keys, MAX_KEYS, work.source), work.source);
	learn(work, steady_end);
	WANT_EQ(predict(work, SECOND).window.to, 0);
	WANT_EQ(own->since_began.count, SAMPLES);
	WANT(own->in_use);
	WANT(stand_in->in_use);
	stop_using(stand_in);
	WANT_GT(predict(work, SECOND).window.to, 0);
	WANT(!stand_in->in_use);
	stop_using(own);
	learn(work, steady_end);
	WANT_EQ(own->since_began.count, SAMPLES + 1);
	WANT(!own->in_use);
}

// The part is named by the variable PART, since one of them reads the command line.
int main(void) {
	const char *part = getenv("PART");
	if (strcmp(part, "texts") == 0) read_texts();
	else if (strcmp(part, "states") == 0) name_states();
	else if (strcmp(part, "command") == 0) printf("%s\n%s\n", command_read(false).text, command_read(true).text);
	else if (strcmp(part, "table") == 0) share_table();
	else if (strcmp(part, "overdue") == 0) predict_overdue();
	else if (strcmp(part, "in_use") == 0) predict_in_use();
	else WANT(!"a known part");
}
