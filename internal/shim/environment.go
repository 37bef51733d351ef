package shim

// CopyVariable names the environment variable that holds the directory of the shim's copy,
// in a process that was meant to load one. It outlasts a job script that replaces
// LD_LIBRARY_PATH, so it tells a process that bypassed the shim from one that never had it.
const CopyVariable = "CUDACTX_SHIM"
