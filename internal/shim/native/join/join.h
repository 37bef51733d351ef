// The shim joins the driver that the program has loaded: it points that library's symbols at its wrappers,
// and its import of sched_yield at the pause. It never opens a driver, and never keeps one loaded.
//
// Its parts are in folders, each of which uses only those above it:
//
//   elf       reading and patching loaded libraries, and noticing the driver's start
//   base      time, atomics and tables
//   driver    the real driver's calls
//   settings  what the shim was asked for, in a file and in the environment
//   counters  the page that other processes read and write
//   devices   each device's mode, and each context's flags
//   waiting   the pause, and all that it decides by
//   report    what is printed at exit
//   wrappers  the functions that programs get in the place of the driver's
//   join      this
//
// The folder stage is a library of its own, which loads this one.
//
// Programs meet the shims of other releases, so the exported functions and their values must stay as they are.
#pragma once

#include "elf/library.h"

enum join_state {
	NO_DRIVER,   // none is loaded; the shim joins the one that comes
	JOINED,      // before CUDA was started
	JOINED_LATE, // after that, so a library may hold addresses that go round the wrappers
	NOT_JOINED,  // the driver's symbols cannot be written, it is not the real one, or the shim is turned off
};

// cudactx_join_preloaded is called by the first stage as the driver starts, with the path at which that expects the shim.
EXPORT void cudactx_join_preloaded(const char *shim_path);

// These two are for a program that has loaded the shim itself, with RTLD_GLOBAL so that it hears of a later
// driver. Such a program has decided whether to obey CUDACTX_DISABLE, so the shim no longer does.
//
// cudactx_join takes its modes from the environment, and catches up. cudactx_join_for_managers does neither:
// Go's managers give each device its mode, and each within a deadline, since a device may hang.
EXPORT enum join_state cudactx_join(void);
EXPORT enum join_state cudactx_join_for_managers(void);

// cudactx_catch_up gives each primary context its device's mode after a late join. A library that has
// the driver's own addresses starts and uses its contexts unseen.
EXPORT void cudactx_catch_up(void);

// cudactx_join_state returns the present state, and changes nothing.
EXPORT enum join_state cudactx_join_state(void);

// cudactx_pauses returns 1 if the driver calls the pause. With 0, the shim can only set the driver's flags.
EXPORT int cudactx_pauses(void);
