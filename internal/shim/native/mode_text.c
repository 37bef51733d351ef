#include "mode_text.h"

#include <string.h>

#include "settings.h"

static const char *without_prefix(const char *text, const char *prefix) {
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

// mode_named takes a name in lower case, without separators. CUDA's own names have prefixes.
static int mode_named(const char *name) {
	static const char *const prefixes[] = {"cudadeviceschedule", "cudadevice", "cuctxsched", "cuctx"};
	const char *rest = name;
	for (size_t i = 0; rest == name && i < sizeof prefixes / sizeof *prefixes; i++) rest = without_prefix(name, prefixes[i]);
	if (strcmp(rest, "blockingsync") == 0 || strcmp(rest, "blocking") == 0) return MODE_BLOCK;
	for (int mode = 0; mode < MODES; mode++) {
		if (strcmp(rest, mode_names[mode]) == 0) return mode;
	}
	return NOT_A_MODE;
}

int parse_bare_mode(const char *text) {
	char name[sizeof "cudadevicescheduleblockingsync"];
	size_t length = 0;
	int mode = NO_MODE;
	text = without_prefix(text, "\xef\xbb\xbf"); // a byte-order mark
	for (const char *at = text;; at++) {
		if (*at == '#' && (at == text || strchr(" \t\r\n\"'", at[-1]))) at += strcspn(at, "\r\n"); // a comment
		if (strchr(",;\r\n", *at)) { // the end of a rule, or of the text
			name[length] = 0;
			int named = length > 0 ? mode_named(name) : mode;
			if (named == NOT_A_MODE || (mode != NO_MODE && named != mode)) return NOT_A_MODE;
			if (!*at) return named;
			mode = named;
			length = 0;
		} else if (!strchr(" \t_-\"'", *at)) {
			if (length == sizeof name - 1) return NOT_A_MODE;
			name[length++] = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at); // tolower would depend on the locale
		}
	}
}
