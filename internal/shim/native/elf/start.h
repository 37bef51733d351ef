// How the first stage and the shim learn that the driver is being loaded. Each has its own copy of start.c.
#pragma once

#define DRIVER_NAME "libcuda.so.1"

// on_driver_start runs inside the driver's _init: after the system loader has bound the driver, but before
// the driver's constructors, and before the program can look up a symbol in it. It must make no driver call.
void on_driver_start(void);
