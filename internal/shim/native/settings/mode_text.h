// The text that the shim reads from the environment itself. Of policies that is only a bare mode:
// selectors need the driver started, so they are left to "cudactx run".
#pragma once

#include "settings/mode.h"

enum { NO_MODE = -1, NOT_A_MODE = -2 };

// parse_bare_mode returns an enum mode, NO_MODE for a policy with no rule, or NOT_A_MODE.
int parse_bare_mode(const char *text);

// parse_switch is true for any text that is no spelling of false, as Go's shim.Disables is.
// Tests hold both to testdata/off_switch.json.
bool parse_switch(const char *text);
