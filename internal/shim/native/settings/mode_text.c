#include "settings/mode_text.h"

#include <ctype.h>
#include <string.h>

const char *const mode_names[NAMED_MODES] = {"keep", "auto", "spin", "yield", "block", "adaptive"};

// struct word has room for more than the longest name, so that one which was cut matches none.
struct word {
	char letters[sizeof "cudadevicescheduleblockingsync" + 1];
};

// lower_case does not follow the program's locale, as tolower would.
static char lower_case(char letter) { return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter); }

// word_in returns the text in lower case, without comments and without what stands around a
// name or between its parts. Beyond ASCII, that is a byte-order mark or a space of another kind.
static struct word word_in(const char *text) {
	struct word word = {0};
	size_t length = 0;
	for (bool in_name = false; *text && length < sizeof word.letters - 1; text++) {
		if (*text == '#' && !in_name) {
			text += strcspn(text, "\r\n") - 1; // a comment
			continue;
		}
		in_name = isascii(*text) && !strchr(" \t\r\n\"',;_-", *text);
		if (in_name) word.letters[length++] = lower_case(*text);
	}
	return word;
}

// without_prefix takes off the start of CUDA's own names.
static const char *without_prefix(const char *name) {
	static const char *const prefixes[] = {"cudadeviceschedule", "cudadevice", "cuctxsched", "cuctx"};
	for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) return name + strlen(prefixes[i]);
	}
	return name;
}

int parse_bare_mode(const char *text) {
	struct word word = word_in(text);
	if (!*word.letters) return NO_MODE;
	const char *name = without_prefix(word.letters);
	if (strcmp(name, "blockingsync") == 0 || strcmp(name, "blocking") == 0) return MODE_BLOCK;
	for (int mode = 0; mode < NAMED_MODES; mode++) {
		if (strcmp(name, mode_names[mode]) == 0) return mode;
	}
	return NOT_A_MODE;
}

// padding is what is commonly left around a value, as in Go's usertext.Trim: also a no-break space and a byte-order mark.
static const char *const padding[] = {" ", "\t", "\r", "\n", "\"", "'", "\xc2\xa0", "\xef\xbb\xbf"};

static const char *after_padding(const char *text) {
	for (size_t i = 0; i < sizeof padding / sizeof *padding;) {
		size_t length = strlen(padding[i]);
		if (strncmp(text, padding[i], length) == 0) text += length, i = 0;
		else i++;
	}
	return text;
}

// is_only says whether text is a word in either case, followed by no more than padding and a note.
static bool is_only(const char *text, const char *word) {
	for (; *word; text++, word++) {
		if (lower_case(*text) != *word) return false;
	}
	text = after_padding(text);
	return *text == '\0' || *text == '#';
}

bool parse_switch(const char *text) {
	static const char *const spellings_of_false[] = {"", "0", "f", "false", "n", "no", "off"};
	text = after_padding(text);
	for (size_t i = 0; i < sizeof spellings_of_false / sizeof *spellings_of_false; i++) {
		if (is_only(text, spellings_of_false[i])) return false;
	}
	return true;
}
