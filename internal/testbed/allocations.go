package testbed

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
)

// SkipUnlessAllocationsCount skips where something other than the library allocates.
func SkipUnlessAllocationsCount(t testing.TB) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	if runtime.GOOS != "linux" && runtime.GOOS != "windows" {
		t.Skip("the simulator allocates to identify the thread here")
	}
}
