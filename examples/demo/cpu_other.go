//go:build !unix && !windows

package demo

import "time"

// cpuTime returns 0, since this platform does not tell.
func cpuTime() time.Duration { return 0 }
