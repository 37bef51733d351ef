//go:build !linux && !windows

package timer

import (
	"errors"
	"runtime"
)

// Only the simulator runs here, and Go's timers do for that.
func newPrecise(Kind) (Timer, error) { return nil, errors.ErrUnsupported }

// YieldThread offers the core to another goroutine.
func YieldThread() { runtime.Gosched() }
