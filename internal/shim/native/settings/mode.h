// The modes.
#pragma once

#include <stdbool.h>

// enum mode has the values of Go's flags.Mode, and one more. MODE_DEFAULT is that of a device to which
// nobody gave a policy. It is adaptive, except where that could be worse than what the program chose.
enum mode { MODE_KEEP, MODE_AUTO, MODE_SPIN, MODE_YIELD, MODE_BLOCK, MODE_ADAPTIVE, NAMED_MODES, MODE_DEFAULT = NAMED_MODES };

static inline bool mode_sleeps(enum mode mode) { return mode == MODE_BLOCK || mode == MODE_ADAPTIVE; }

// enum queries says whether a loop of queries sleeps. Any other value asks for nothing.
enum queries { QUERIES_SPIN = 1, QUERIES_SLEEP };

// mode_names are those of Go's flags.Mode.
extern const char *const mode_names[NAMED_MODES];
