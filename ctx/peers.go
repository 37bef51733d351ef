package cudactx

import (
	"context"
	"errors"
	"fmt"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/deadline"
)

// connectPeers comes after the device's activation has become current, so of two
// devices that are activated together, at least one sees the other.
func (d *device) connectPeers(ctx context.Context) error {
	m := d.manager
	if !m.peerAccess {
		return nil
	}
	ctx, cancel := m.stepContext(ctx)
	defer cancel()
	return doEach(m.devices, func(peer *device) error {
		if peer == d {
			return nil
		}
		err := deadline.Do(ctx, func() error { return d.connect(peer) })
		if err != nil && m.healthyOnly {
			d.log.Warn("cudactx: no peer access", "peer", peer.ordinal, "error", err)
		} else if err != nil {
			return fmt.Errorf("peer access with device %d: %w", peer.ordinal, err)
		}
		return nil
	})
}

// connect holds both contexts itself, because a hung peer makes it outlive its caller.
func (d *device) connect(peer *device) error {
	return peer.whileHeld(func(theirs *activation) error {
		return d.whileHeld(func(ours *activation) error { return errors.Join(ours.reach(theirs), theirs.reach(ours)) })
	})
}

// whileHeld skips a device without a live context, which connects at its next retain.
func (d *device) whileHeld(fn func(*activation) error) error {
	a := d.pin()
	if a == nil {
		return nil
	}
	err := a.alive()
	if err == nil {
		err = fn(a)
	} else if errors.Is(err, ErrReset) {
		err = nil
	}
	return errors.Join(err, a.unref())
}

func (a *activation) reach(peer *activation) error {
	if a.spared {
		return nil
	}
	capable, err := a.driver.DeviceCanAccessPeer(a.device.handle, peer.device.handle)
	if err != nil || !capable {
		return err
	}
	return a.binding.Run(func() error {
		if err := a.driver.CtxEnablePeerAccess(peer.handle); !errors.Is(err, cuda.ErrorPeerAccessAlreadyEnabled) {
			return err
		}
		return nil
	})
}
