#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "settings/mode_text.h"

// MAX_RULES is Go's shim.MaxRules. MAX_FILE has room for that many, and MAX_WORD for the longest word.
enum { MAX_RULES = 255, MAX_WORD = 64, MAX_FILE = 16384 };

// A device is named by its ordinal, or by its UUID's 32 digits. Rules keep that text, and devices are written out to compare.
enum { MAX_DEVICE_NAME = 2 * sizeof(CUuuid) + 1 };

// struct modes is the policy that the settings give.
struct modes {
	enum mode fallback; // for devices that no rule names
	bool follow_sync;   // a bare mode in CUDACTX_SYNC replaces them all
	int count;
	struct rule {
		char device[MAX_DEVICE_NAME];
		uint8_t mode;
	} rules[MAX_RULES];
};

struct settings settings;

static struct modes given; // written once, by read_at_first_use
static _Atomic(char *) file_path; // null unless the shim was preloaded
static _Atomic bool was_asked, modes_are_read, disabled, ignores_off_switch;

// A test compares this with the source, to notice a stale library without a compiler.
static const volatile char source_hash[] = SOURCE_HASH;

void settings_note_asked(void) { was_asked = true; }

void settings_note_preloaded(const char *shim_path) {
	(void)source_hash[0];
	settings_note_asked();
	const char *last_slash = strrchr(shim_path, '/');
	char *path = NULL;
	if (!file_path && last_slash && asprintf(&path, "%.*s/settings", (int)(last_slash - shim_path), shim_path) >= 0) file_path = path;
}

static int mode_named(const char *name) {
	for (int mode = 0; mode < NAMED_MODES; mode++) {
		if (strcmp(name, mode_names[mode]) == 0) return mode;
	}
	return NOT_A_MODE;
}

// read_mode takes MODE, which starts the modes afresh, or DEVICE=MODE.
static void read_mode(const char *word, struct modes *modes) {
	const char *equals = strchr(word, '=');
	int mode = mode_named(equals ? equals + 1 : word);
	if (mode == NOT_A_MODE) return;
	if (!equals) {
		modes->fallback = (enum mode)mode;
		modes->count = 0;
	} else if (modes->count < MAX_RULES && equals - word < MAX_DEVICE_NAME) {
		struct rule *rule = &modes->rules[modes->count++];
		*rule = (struct rule){.mode = (uint8_t)mode};
		memcpy(rule->device, word, (size_t)(equals - word));
	}
}

// read_word applies one word of the settings. It ignores a word that it does not know,
// which may be a later release's. modes may be null.
static void read_word(const char *word, struct modes *modes) {
	if (strcmp(word, "report") == 0) {
		settings.report = true;
	} else if (strcmp(word, "full-command") == 0) {
		settings.full_command = true;
	} else if (strcmp(word, "flag-only") == 0) {
		settings.flag_only = true;
	} else if (strcmp(word, "queries=spin") == 0) {
		settings.queries = QUERIES_SPIN;
	} else if (strcmp(word, "queries=sleep") == 0) {
		settings.queries = QUERIES_SLEEP;
	} else if (modes && strcmp(word, "ignore-sync") == 0) {
		modes->follow_sync = false;
	} else if (modes) {
		read_mode(word, modes);
	}
}

static void read_text(const char *text, struct modes *modes) {
	static const char separators[] = ", \t\r\n";
	while (*text) {
		char word[MAX_WORD] = "";
		size_t length = strcspn(text, separators);
		if (length < sizeof word) read_word(memcpy(word, text, length), modes);
		text += length + strspn(text + length, separators);
	}
}

static void read_file(const char *path, struct modes *modes) {
	int file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0) return;
	char *text = calloc(1, MAX_FILE + 1);
	if (text && read(file, text, MAX_FILE) > 0) read_text(text, modes);
	free(text);
	close(file);
}

static void read_sources(struct modes *modes) {
	if (!was_asked) return;
	const char *variable = secure_getenv("CUDACTX_SETTINGS");
	if (modes) {
		modes->fallback = MODE_DEFAULT;
		modes->follow_sync = true;
	}
	if (file_path) read_file(file_path, modes);
	if (variable) read_text(variable, modes);
}

// read_off_switch returns the variable's value. Once that has turned the shim off, it stays off.
static bool read_off_switch(void) {
	const char *text = secure_getenv("CUDACTX_DISABLE");
	bool is_set = text && parse_switch(text);
	if (is_set) disabled = true;
	return is_set;
}

bool settings_disabled(void) { return disabled && !ignores_off_switch; }

void settings_ignore_off_switch(void) { ignores_off_switch = true; }

void settings_read(void) {
	if (!read_off_switch()) read_sources(NULL);
}

int cudactx_has_read_modes(void) { return modes_are_read; }

static void read_at_first_use(void) {
	modes_are_read = true;
	if (read_off_switch()) return;
	int saved = errno;
	read_sources(&given);
	const char *text = given.follow_sync ? secure_getenv("CUDACTX_SYNC") : NULL;
	int mode = text ? parse_bare_mode(text) : NO_MODE;
	if (mode == NOT_A_MODE) {
		(void)fputs("cudactx: CUDACTX_SYNC is not a bare mode, so the shim keeps the modes that it has; "
		            "to apply a policy here, start this program with \"cudactx run\"\n", stderr);
	} else if (mode != NO_MODE) {
		read_mode(mode_names[mode], &given);
	}
	errno = saved;
}

void settings_follow_environment(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, read_at_first_use);
}

enum mode cudactx_given_mode(const CUuuid *uuid, CUdevice ordinal) {
	settings_follow_environment();
	if (!uuid) return given.fallback;
	char digits[MAX_DEVICE_NAME], number[MAX_DEVICE_NAME];
	for (size_t i = 0; i < sizeof uuid->bytes; i++) (void)snprintf(digits + 2 * i, 3, "%02x", (unsigned char)uuid->bytes[i]);
	(void)snprintf(number, sizeof number, "%d", ordinal);
	for (int i = given.count - 1; i >= 0; i--) {
		if (strcmp(given.rules[i].device, digits) == 0 || strcmp(given.rules[i].device, number) == 0) return given.rules[i].mode;
	}
	return given.fallback;
}
