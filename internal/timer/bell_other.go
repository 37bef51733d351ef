//go:build !windows && !(linux && (amd64 || arm64))

package timer

import "errors"

// No driver runs here, so there is no C code to ring one.
func newBell() (Bell, error) { return nil, errors.ErrUnsupported }
