// Package thread makes a context current for a goroutine, and puts the thread
// back as it was.
package thread

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/cudactx/cudactx/cuda"
)

// ErrForeign is RefuseForeign's error.
var ErrForeign = errors.New("a context from cuCtxCreate, or a green one, is current, and this wait would miss its work; " +
	"use the primary context in its place, or wait for an event recorded in it")

// Binding makes one context current. It is safe for concurrent use.
type Binding struct {
	driver  *cuda.Driver
	context cuda.Context
}

// Bind makes no driver call.
func Bind(driver *cuda.Driver, context cuda.Context) *Binding { return &Binding{driver, context} }

// Enter locks the goroutine to its thread and pushes the context. If it succeeds, Leave must
// follow with the context that it returns, which is the one that was current, or 0.
func (b *Binding) Enter() (outer cuda.Context, err error) {
	runtime.LockOSThread()
	if outer, err = b.driver.CtxCurrent(); err == nil {
		err = b.driver.CtxPush(b.context)
	}
	if err != nil {
		runtime.UnlockOSThread()
	}
	return outer, err
}

// Leave undoes Enter: outer is current again, even if the code in between has left the thread's
// stack of contexts one short. If that fails, the goroutine stays locked to its
// thread, so that no other goroutine finds a wrong context there.
func (b *Binding) Leave(outer cuda.Context) error {
	defer runtime.UnlockOSThread()
	popped, err := b.driver.CtxPop()
	if popped == b.context && outer == 0 {
		return err
	}
	current, currentErr := b.driver.CtxCurrent()
	switch {
	case currentErr != nil:
		err = errors.Join(err, currentErr)
		if popped == 0 {
			return keepThread(err)
		}
		return err
	case current == outer && errors.Is(err, cuda.ErrorInvalidContext): // the stack was short, and there was no outer context to lose
		return nil
	case current == outer && (outer != b.context || popped != 0):
		return err // a call can do its job and still fail, with an error left by earlier work
	case current == b.context: // the pop has failed, or has taken a context that other code left
		_, err = b.driver.CtxPop()
	case outer != 0: // the stack was short, so the pop has taken the outer context
		err = b.driver.CtxPush(outer)
	}
	if err != nil {
		return keepThread(err)
	}
	return nil
}

// Run calls fn with the context current, and with the thread in relaxed capture
// mode, so that fn's calls on other streams ruin nobody's graph capture. fn is
// the library's own code and must not panic.
func (b *Binding) Run(fn func() error) error {
	runtime.LockOSThread()
	if err := b.driver.CtxPush(b.context); err != nil {
		runtime.UnlockOSThread()
		return err
	}
	err := b.runRelaxed(fn)
	if leaveErr := b.Leave(0); leaveErr != nil { // fn leaves the stack alone, so no outer context can be lost
		return errors.Join(err, leaveErr)
	}
	return err
}

// RefuseForeign returns ErrForeign if the thread's current context is another one on the
// binding's device. Only one of a device's contexts is primary. It does not lock the goroutine
// to its thread, since one that is not locked already has no context of its own.
func (b *Binding) RefuseForeign() error {
	current, err := b.driver.CtxCurrent()
	if err != nil || current == 0 || current == b.context {
		return err
	}
	theirs, err := b.driver.CtxDevice()
	if err != nil {
		return nil //nolint:nilerr // it has been destroyed or has faulted, and so has no work to miss
	}
	return b.Run(func() error {
		ours, err := b.driver.CtxDevice()
		if err == nil && ours == theirs {
			return ErrForeign
		}
		return err
	})
}

func (b *Binding) runRelaxed(fn func() error) error {
	previous, err := b.driver.ExchangeCaptureMode(cuda.CaptureRelaxed)
	if err != nil {
		if errors.Is(err, cuda.ErrorNotSupported) { // a driver without graph capture
			return fn()
		}
		return err
	}
	err = fn()
	if _, restoreErr := b.driver.ExchangeCaptureMode(previous); restoreErr != nil {
		// Unlike a pop, this does no harm if it is done twice.
		if _, restoreErr = b.driver.ExchangeCaptureMode(previous); restoreErr != nil {
			return errors.Join(err, keepThread(restoreErr))
		}
	}
	return err
}

// keepThread locks the goroutine to its thread permanently. Go ends the thread with it.
func keepThread(cause error) error {
	runtime.LockOSThread()
	return fmt.Errorf("the thread could not be put back as it was, so this goroutine keeps it until it ends: %w", cause)
}
