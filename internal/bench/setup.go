package bench

import (
	"slices"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/shim"
)

// Setup is how a whole program is run.
type Setup uint8

// The setups.
const (
	Untouched Setup = iota
	FlagAlone       // with the driver's blocking flag, and the driver's own waits
	UnderShim       // as by "cudactx run"
)

// Setups lists them all.
var Setups = [...]Setup{Untouched, FlagAlone, UnderShim}

func (s Setup) String() string { return [...]string{"untouched", "flag", "adaptive"}[s] }

// SetupsInOrder returns the setups, with another one first in each turn.
func SetupsInOrder(turn int) []Setup {
	first := turn % len(Setups)
	return slices.Concat(Setups[first:], Setups[:first])
}

// Environ returns the environment in which a program runs so, whatever shim or off switch it
// would have inherited.
func (s Setup) Environ(environ shim.Environment) (shim.Environment, error) {
	if s == Untouched {
		// The switch also keeps out a shim that is on for the whole node, or that the program would get later.
		return environ.WithoutShim().With(shim.DisableVariable, "1"), nil
	}
	dir, err := launch.FindShim()
	if err != nil {
		return nil, err
	}
	var settings shim.Settings
	if s == FlagAlone {
		settings = shim.Settings{Modes: &shim.Modes{Fallback: flags.Adaptive}, FlagOnly: true}
	}
	return environ.Without(shim.DisableVariable).WithShim(dir, settings), nil
}
