package bench

import (
	"time"

	"golang.org/x/sys/windows"
)

// ProcessCPU returns the CPU time of all the process's threads, the driver's too.
// Windows counts it in steps of about 16 ms.
func ProcessCPU() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // own handle: cannot fail
	length := func(t windows.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 + time.Duration(t.LowDateTime)) * 100
	}
	return length(kernel) + length(user)
}
