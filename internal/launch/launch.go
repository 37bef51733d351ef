// Package launch starts a program under the shim. It decides each device's mode, makes the
// environment that preloads the shim's first stage, and finds and runs the program. The commands
// run, env and bench, the Python module and package intercept share it.
package launch

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// SyncVariable names the environment variable that holds a policy.
const SyncVariable = "CUDACTX_SYNC"

// ErrDisabled says that the job has turned cudactx off. It is no failure, and nobody is told of it.
var ErrDisabled = errors.New(shim.DisableVariable + " is set")

// SettingError is a mistake in the job's own CUDACTX_SYNC.
type SettingError struct{ Err error }

func (e SettingError) Error() string { return SyncVariable + ": " + e.Err.Error() }

func (e SettingError) Unwrap() error { return e.Err }

// Options is what the caller asks of the shim.
type Options struct {
	// Policy holds for the devices that CUDACTX_SYNC does not cover. If both are empty, the
	// modes are those of a shim that this process runs under, or else the default.
	Policy flags.Policy
	// Queries says whether a loop of queries sleeps. If it is zero, a shim that this process runs
	// under decides, or else they spin.
	Queries counters.Queries
	// Report has each process print its waits when it exits, and FullCommand its whole command line there.
	Report, FullCommand bool
	// KeepsSelectors leaves a CUDACTX_SYNC with selectors in the environment. That is for a job which
	// gets the shim again at each step, and matches them to the devices that it sees then.
	KeepsSelectors bool
	// ListDevices is called if the policy has selectors, and only then.
	ListDevices func() ([]flags.Device, error)
	// Warn, if not nil, is told of each name pattern that only just misses a device.
	Warn func(warning string)
}

// Environ returns this process's environment as changed so that programs get the shim.
//
// A [flags.PolicyError] is the user's mistake. Any other error means that the shim cannot or must
// not be used here, and that a program can still run in the environment of [Untouched].
func (o Options) Environ() (shim.Environment, error) {
	fromJob, err := jobPolicy()
	if err != nil {
		return nil, err
	}
	modes, err := o.modes(fromJob)
	if err != nil {
		return nil, err
	}
	dir, err := FindShim()
	if err != nil {
		return nil, err
	}
	outer := inheritedSettings()
	settings := shim.Settings{
		Modes: cmp.Or(modes, outer.Modes), Queries: cmp.Or(o.Queries, outer.Queries), Report: o.Report, FullCommand: o.FullCommand,
	}
	// The shim reads the variable too. It knows only a bare mode, in fewer spellings than a policy
	// has, and complains of anything else in every process. So a mode is handed on in its plainest spelling.
	environ := shim.Environment(os.Environ())
	switch mode, given := fromJob.Default(); {
	case given && !fromJob.HasSelectors():
		environ = environ.With(SyncVariable, mode.String())
	case o.KeepsSelectors:
		settings.IgnoresSync = fromJob.HasSelectors()
	default: // selectors would mean other devices to a worker that sees fewer
		environ = environ.Without(SyncVariable)
	}
	return environ.WithShim(dir, settings), nil
}

// ProgramEnviron is [Options.Environ] for a program that asks for the shim itself, with a policy in
// its source. That policy gives way to an inherited one: whoever started it knows the machine,
// and a worker that runs the same source may see too few devices for its selectors.
func (o Options) ProgramEnviron() (shim.Environment, error) {
	outer := inheritedSettings()
	// The inherited modes hold the job's selectors already, and the mode for the devices that they leave out.
	if _, isPreloaded := shim.Environment(os.Environ()).Preloaded(); isPreloaded && outer.IgnoresSync {
		return os.Environ(), nil
	}
	if outer.Modes != nil {
		o.Policy = flags.Policy{}
	}
	o.Report, o.FullCommand = outer.Report, outer.FullCommand
	return o.Environ()
}

// jobPolicy reads what the job's own variables ask for.
func jobPolicy() (flags.Policy, error) {
	if shim.Disabled() {
		return flags.Policy{}, ErrDisabled
	}
	policy, err := flags.Parse(os.Getenv(SyncVariable))
	if err != nil {
		return policy, SettingError{err}
	}
	return policy, nil
}

// inheritedSettings returns the settings that a program would have if this process started it as it is.
func inheritedSettings() shim.Settings {
	var fromFile []byte
	if dir, found := shim.Environment(os.Environ()).Preloaded(); found {
		fromFile, _ = os.ReadFile(filepath.Join(string(dir), shim.SettingsName)) // only a node or a container has one
	}
	return shim.ParseSettings(string(fromFile) + "," + os.Getenv(shim.SettingsVariable))
}

// FindShim returns the directory with the shim's files: those installed with this executable, or
// a copy in a cache. Where there is neither, it uses a directory that is preloaded already.
func FindShim() (shim.Dir, error) {
	installed, isInstalled := shim.Installed()
	if isInstalled && !hiddenFromApptainer(installed) {
		return installed, nil
	}
	cached, err := shim.Cached()
	if isInstalled && (err != nil || hiddenFromApptainer(cached)) {
		return installed, nil
	}
	if inherited, found := shim.Environment(os.Environ()).Preloaded(); err != nil && found {
		return inherited, nil
	}
	return cached, err
}

// Untouched returns this process's environment without any shim that it has inherited. That one
// may be from another node, and missing here.
func Untouched() shim.Environment { return shim.Environment(os.Environ()).WithoutShim() }

// EnvironWithoutPolicy is [Untouched] without CUDACTX_SYNC.
func EnvironWithoutPolicy() shim.Environment { return Untouched().Without(SyncVariable) }
