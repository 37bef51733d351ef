//go:build unix

package bench

import (
	"syscall"
	"time"
)

// ProcessCPU returns the CPU time of all the process's threads, the driver's too.
func ProcessCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
