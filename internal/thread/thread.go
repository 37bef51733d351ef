// Package thread makes a context current for a goroutine, and puts the thread
// back as it was.
package thread

import (
	"errors"
	"runtime"

	"github.com/cudactx/cudactx/cuda"
)

// Enter locks the goroutine to its thread and pushes the context. If it
// succeeds, Leave must follow.
func Enter(driver *cuda.Driver, context cuda.Context) error {
	runtime.LockOSThread()
	err := driver.CtxPush(context)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

// Leave undoes Enter.
func Leave(driver *cuda.Driver) error {
	_, err := driver.CtxPop()
	if err != nil {
		// Other goroutines will run on this thread, so it is worth a second try.
		_, err = driver.CtxPop()
	}
	runtime.UnlockOSThread()
	return err
}

// Run calls fn with the context current, and with the thread in relaxed capture
// mode, so that fn's calls on other streams ruin nobody's graph capture. fn is
// the library's own code and must not panic.
func Run(driver *cuda.Driver, context cuda.Context, fn func() error) error {
	if err := Enter(driver, context); err != nil {
		return err
	}
	previous, err := driver.ExchangeCaptureMode(cuda.CaptureRelaxed)
	if err == nil {
		err = fn()
		if _, restoreErr := driver.ExchangeCaptureMode(previous); restoreErr != nil {
			_, restoreErr = driver.ExchangeCaptureMode(previous) // as in Leave
			err = errors.Join(err, restoreErr)
		}
	}
	if leaveErr := Leave(driver); leaveErr != nil {
		return errors.Join(err, leaveErr)
	}
	return err
}
