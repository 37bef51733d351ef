package shim

import (
	"path/filepath"
	"strings"
)

// CopyVariable names the environment variable that holds the directory of the shim's copy,
// in a process that was meant to load one. It outlasts a job script that replaces
// LD_LIBRARY_PATH, so it tells a process that bypassed the shim from one that never had it.
const CopyVariable = "CUDACTX_SHIM"

// CopyLibraries returns the files to load, in order, to put the copy in dir into a process
// that is running already, and so no longer reads LD_LIBRARY_PATH.
func CopyLibraries(dir string) []string {
	return []string{filepath.Join(dir, "libcuda.so.1"), filepath.Join(dir, aliasName)}
}

// aliasName is the file, beside a copy, of the library that answers to libcuda.so.
const aliasName = "alias.so"

// SplitLibraryPath splits a value of LD_LIBRARY_PATH as the system loader does. An empty
// entry means the working directory.
func SplitLibraryPath(value string) []string {
	if value == "" {
		return nil
	}
	return strings.Split(strings.ReplaceAll(value, ";", ":"), ":")
}
