// The one kind of policy that the shim reads itself: a bare mode, spelled as Go's package
// flags allows. Selectors need the driver started, so they are left to "cudactx run".
#pragma once

enum { NO_MODE = -1, NOT_A_MODE = -2 };

// parse_bare_mode returns an enum mode, NO_MODE for a policy with no rule, or NOT_A_MODE.
int parse_bare_mode(const char *text);
