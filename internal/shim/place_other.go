//go:build !linux

package shim

// Installed finds nothing.
func Installed() (dir Dir, found bool) { return "", false }

// Cached returns ErrUnsupported.
func Cached() (Dir, error) { return "", ErrUnsupported }
