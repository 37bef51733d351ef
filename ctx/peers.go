package cudactx

import (
	"errors"
	"fmt"

	"github.com/cudactx/cudactx/cuda"
)

// connectPeers comes after a has become current, so of two devices that are
// activated together, at least one sees the other.
func (a *activation) connectPeers() error {
	m := a.device.manager
	if !m.peerAccess {
		return nil
	}
	for _, d := range m.devices {
		if d == a.device {
			continue
		}
		peer := d.pin()
		if peer == nil {
			continue
		}
		err := peer.alive()
		if err == nil {
			err = errors.Join(a.reach(peer), peer.reach(a))
		}
		if errors.Is(err, ErrReset) {
			err = nil // it connects when it is retained again
		}
		if err = errors.Join(err, peer.unref()); err == nil {
			continue
		}
		if !m.healthyOnly {
			return fmt.Errorf("peer access with device %d: %w", d.ordinal, err)
		}
		a.device.log.Warn("cudactx: no peer access", "peer", d.ordinal, "error", err)
	}
	return nil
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
