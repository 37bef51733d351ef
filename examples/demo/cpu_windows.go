package demo

import (
	"syscall"
	"time"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	self, _ := syscall.GetCurrentProcess() // neither call can fail for the process itself
	_ = syscall.GetProcessTimes(self, &usage.CreationTime, &usage.ExitTime, &usage.KernelTime, &usage.UserTime)
	return duration(usage.KernelTime) + duration(usage.UserTime)
}

// duration converts a Filetime that holds a length, in units of 100 ns, and not a date.
func duration(t syscall.Filetime) time.Duration {
	return 100 * time.Duration(uint64(t.HighDateTime)<<32|uint64(t.LowDateTime))
}
