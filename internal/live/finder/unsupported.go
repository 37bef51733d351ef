//go:build !linux

package finder

import (
	"errors"
	"fmt"
)

// ErrUnsupported says that there is no /proc.
var ErrUnsupported = fmt.Errorf("running processes can be inspected on Linux alone: %w", errors.ErrUnsupported)

// Finder finds nothing, since there is no /proc.
type Finder struct{}

// Host returns the finder of the real machine.
func Host() *Finder { return new(Finder) }

// ProcessesArePrivate is false, since there is no /proc.
func (*Finder) ProcessesArePrivate() bool { return false }
