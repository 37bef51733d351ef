#include "mode_text.h"

#include <string.h>

#include "settings.h"

#define BYTE_ORDER_MARK "\uFEFF"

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

// next_character takes one from the text, and returns it in lower case, or a plain space for any
// kind of space. It follows Unicode, as Go does, and not the program's locale.
static char next_character(const char **text) {
	static const struct {
		char from[4], to;
	} plain[] = {
		{"\t", ' '}, {"\v", ' '}, {"\f", ' '}, {"\xc2\x85", ' '}, {"\u00A0", ' '}, {"\u1680", ' '}, {"\u2000", ' '},
		{"\u2001", ' '}, {"\u2002", ' '}, {"\u2003", ' '}, {"\u2004", ' '}, {"\u2005", ' '}, {"\u2006", ' '}, {"\u2007", ' '},
		{"\u2008", ' '}, {"\u2009", ' '}, {"\u200A", ' '}, {"\u2028", ' '}, {"\u2029", ' '}, {"\u202F", ' '}, {"\u205F", ' '},
		{"\u3000", ' '}, {"\u0130", 'i'} /* the Turkish capital */, {"\u212A", 'k'} /* the sign for kelvin */,
	};
	const char *start = *text;
	for (size_t i = 0; i < sizeof plain / sizeof *plain; i++) {
		*text = without_prefix(start, plain[i].from);
		if (*text != start) return plain[i].to;
	}
	*text = start + 1;
	return (char)(*start >= 'A' && *start <= 'Z' ? *start - 'A' + 'a' : *start);
}

int parse_bare_mode(const char *text) {
	char name[sizeof "cudadevicescheduleblockingsync"]; // of the rule so far
	size_t length = 0;
	int mode = NO_MODE;
	bool starts_word = true;
	text = without_prefix(text, BYTE_ORDER_MARK);
	for (;;) {
		char character = next_character(&text);
		if (character == '#' && starts_word) {
			text += strcspn(text, "\r\n"); // a comment
		} else if (character == 0 || strchr(",;\r\n", character)) { // the end of a rule
			name[length] = 0;
			int named = length > 0 ? mode_named(name) : mode;
			if (named == NOT_A_MODE || (mode != NO_MODE && named != mode)) return NOT_A_MODE;
			if (character == 0) return named;
			mode = named;
			length = 0;
		} else if (!strchr(" _-\"'", character)) {
			if (length == sizeof name - 1) return NOT_A_MODE;
			name[length++] = character;
		}
		starts_word = strchr(" \r\n\"'", character);
	}
}
