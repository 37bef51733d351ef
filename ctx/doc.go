// Package cudactx starts CUDA for a Go program: it decides how the host waits for
// each GPU, manages the primary contexts, and waits for GPU work with the latency
// of spinning at the CPU cost of sleeping.
//
// [SetSyncMode] is all that a program needs to stop the driver from burning a
// core, for every library that uses a GPU's primary context, as the CUDA runtime
// does. [Open] gives per-device modes, contexts, status and the Go-native waits.
//
// A driver call cannot be interrupted, so one that outlasts its deadline is left running, and is
// undone if it ever ends. [Manager.Status] calls a device hung once the driver has been silent
// for a second, or for 30 s in an abandoned retain. The last release and a reset wait for the
// GPU's work, which does not count as hanging: a change of mode is postponed meanwhile, and shows
// as drifted if the driver then refuses it. A device that does not identify itself in Open stays
// failed for that manager, and an unmatched UUID or address is taken to be that device.
//
// If a limit, a flag or peer access cannot be set, the retain fails, except that under
// [WithHealthyDevices] failed peer access is only logged. On a context that other code also holds,
// limits and peer access outlast the rollback.
//
// After a process has been restored from a checkpoint onto another GPU, Status names the new one,
// and so do Find and RetainFirst from then on. A policy keeps to the devices that Open found.
//
// The import path ends in "ctx" and the package is called cudactx, because ctx is
// every Go program's variable.
//
// Importing it does not load or start CUDA. On Linux it does bring in purego, which
// links the program dynamically and has the C library start its threads; the build tag
// cudactx_nodriver leaves that out. The package never prints or exits, and answers
// bad arguments with errors. It cannot check raw handles, and the driver may crash
// on one that has been destroyed.
package cudactx
