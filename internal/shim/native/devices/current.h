// The calling thread's context, as the driver has it.
#pragma once

#include "devices/context.h"

// current_context returns the thread's context, or null, and gives it new flags if its device's mode has changed.
// just_switched is for after a call that may have given the thread another context.
struct context *current_context(bool just_switched);
