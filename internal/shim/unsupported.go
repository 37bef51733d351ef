//go:build !(linux && (amd64 || arm64)) || android || cudactx_nodriver

package shim

// Supported says whether this platform has a shim.
const Supported = false

// Files returns none.
func Files() []File { return nil }

// Load returns ErrUnsupported.
func Load() error { return ErrUnsupported }
