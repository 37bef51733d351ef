package primary

import (
	"context"
	"errors"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/deadline"
)

// Connect enables peer access both ways, if both devices are retained and capable
// of it. It holds both contexts itself, since a hung peer makes it outlive its caller.
// It is for the finish of a Retain.
func (d *Device) Connect(ctx context.Context, peer *Device) error {
	_, err := deadline.Alone(ctx, d.connectLock(peer), func() (struct{}, error) {
		return struct{}{}, peer.whileUsable(func(theirs *Activation) error {
			return d.whileUsable(func(ours *Activation) error {
				return errors.Join(ours.enableAccess(theirs), theirs.enableAccess(ours))
			})
		})
	})
	return err
}

// connectLock returns the lock for a peer. Each has its own, so that a hung one holds up no other.
func (d *Device) connectLock(peer *Device) *deadline.Mutex {
	d.shared.mu.Lock()
	defer d.shared.mu.Unlock()
	if d.connectLocks[peer.ordinal] == nil {
		d.connectLocks[peer.ordinal] = deadline.NewMutex()
	}
	return d.connectLocks[peer.ordinal]
}

// whileUsable calls fn with a reference to the current activation. It does nothing, without an
// error, if the context is gone or has faulted: such a device connects at its next retain,
// and its fault must not be taken for its peer's.
func (d *Device) whileUsable(fn func(*Activation) error) error {
	a := d.addReference()
	if a == nil {
		return nil
	}
	err := a.Alive()
	if err == nil {
		var fault error
		err = a.Binding.Run(func() error {
			fault = checkHealth(d.config.Driver)
			return nil
		})
		if err == nil && fault == nil {
			err = fn(a)
		}
	}
	if errors.Is(err, ErrReset) || isFault(err) {
		err = nil
	}
	return errors.Join(err, a.Release())
}

// enableAccess lets this context address the peer's memory. It does nothing if the devices, or
// the driver, are not capable of that.
func (a *Activation) enableAccess(peer *Activation) error {
	if a.leftAlone {
		return nil
	}
	driver := a.device.config.Driver
	capable, err := driver.DeviceCanAccessPeer(a.device.handle, peer.device.handle)
	if err == nil && capable {
		err = a.Binding.Run(func() error {
			if err := driver.CtxEnablePeerAccess(peer.Handle); !errors.Is(err, cuda.ErrorPeerAccessAlreadyEnabled) {
				return err
			}
			return nil
		})
	}
	if errors.Is(err, cuda.ErrorNotSupported) {
		return nil
	}
	return err
}
