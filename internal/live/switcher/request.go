// Package switcher changes how running processes wait, by writing requests into their pages of
// counters: until further notice for "cudactx set", and back and forth for a trial.
package switcher

import (
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Request is what running processes are asked for. A field that is zero asks for nothing.
type Request struct {
	// Mode must otherwise be [counters.Requestable].
	Mode    flags.Mode
	Queries counters.Queries
}

// Setting is how a process waits.
type Setting struct {
	Devices []counters.Device
	Queries counters.Queries
}

// Switch is a request that one process has been given.
type Switch struct {
	PID           live.PID
	Before, After Setting
}

// Outcome is what became of a request to all processes.
type Outcome struct {
	Switches []Switch
	// NotStarted is the processes under the shim that have used no GPU yet. They have no page to take the
	// request, and will start in their own mode.
	NotStarted []live.PID
	Unseen     live.Unseen
}
