// Package cudactx starts CUDA for a Go program: it decides how the host waits for
// each GPU, manages the primary contexts, and waits for GPU work with the latency
// of spinning at the CPU cost of sleeping.
//
// [SetSyncMode] is all that a program needs to stop the driver from burning a
// core, whichever library makes the CUDA calls. [Open] gives per-device modes,
// contexts, status and the Go-native waits.
//
// The import path ends in "ctx" and the package is called cudactx, because ctx is
// every Go program's variable. Importing it does nothing, and it never prints or
// exits.
package cudactx
