//go:build !unix && !windows

package bench

import "time"

// ProcessCPU returns 0: this platform does not tell.
func ProcessCPU() time.Duration { return 0 }
