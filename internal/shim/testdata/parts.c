// Drives two parts of the shim directly, where a scenario for each case would be too slow.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "../native/mode_text.c"
#include "../native/settings.c"
#include "../native/table.c"

// read_modes prints what the shim makes of each text on standard input. A zero byte ends each.
static int read_modes(void) {
	char *text = NULL;
	size_t size = 0;
	while (getdelim(&text, &size, 0, stdin) > 0) {
		int mode = parse_bare_mode(text);
		puts(mode == NO_MODE ? "empty" : mode == NOT_A_MODE ? "other" : mode_names[mode]);
	}
	return 0;
}

enum { KEYS = 8 };
static _Atomic table_key keys[KEYS];

// add_and_remove returns null unless another thread has taken its entry.
static void *add_and_remove(void *key) {
	for (int i = 0; i < 1000000; i++) {
		int index = table_add(keys, KEYS, (table_key)key);
		if (keys[index] != (table_key)key) return key;
		table_remove(keys, KEYS, (table_key)key);
	}
	return NULL;
}

// share_table fails if a table with room loses a key, or a full one does not take a new key.
static int share_table(void) {
	pthread_t other;
	void *lost = NULL;
	if (pthread_create(&other, NULL, add_and_remove, (void *)1) || add_and_remove((void *)2) || pthread_join(other, &lost) || lost) return 1;
	if (table_find(keys, KEYS, 0) >= 0) return 1;
	for (table_key key = 1; key < 1000; key++) {
		int index = table_add(keys, KEYS, key);
		if (table_find(keys, KEYS, key) != index) return 1;
	}
	for (int i = 0; i < KEYS; i++) {
		if (keys[i] < 500) return 1; // no entry is kept for good
	}
	return 0;
}

int main(int count, char **words) { return strcmp(words[1], "modes") == 0 ? read_modes() : share_table(); }
