package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/atomicfile"
	"github.com/cudactx/cudactx/internal/shim"
)

const (
	settingsFile = string(Dir) + "/" + shim.SettingsName
	// containerFile is what Apptainer and enroot bind as a container's /etc/ld.so.preload. The node's own
	// would bring in other software's lines, and may be missing. It is empty while the node is off.
	containerFile = string(Dir) + "/ld.so.preload"
	// stagingDir is where new files are tried, since programs may be loading those in Dir.
	stagingDir = Dir + ".new"
	// lockFile is root's alone, so that no user can hold it.
	lockFile = "/run/cudactx-node.lock"

	readableByAll fs.FileMode = 0o644
)

// CheckRights returns an error unless this process may switch the node.
func CheckRights() error {
	if !shim.Supported {
		return shim.ErrUnsupported
	}
	if os.Geteuid() != 0 {
		return errors.New("only root can turn a node on or off; nothing was changed")
	}
	return nil
}

// On gives every program that starts from now on this release's shim, and returns the state that it
// has left. If the node is on already, it keeps its modes and its queries where settings has none.
func On(ctx context.Context, settings shim.Settings, release string) (Status, error) {
	unlock, err := lock()
	if err != nil {
		return Status{}, err
	}
	defer unlock()
	stored, _, err := readStored()
	if err != nil {
		return Status{}, err
	}
	before := shim.ParseSettings(stored)
	settings.Modes, settings.Queries = cmp.Or(settings.Modes, before.Modes), cmp.Or(settings.Queries, before.Queries)
	if err := turnOn(ctx, storedText(settings, release)); err != nil {
		return Status{}, err
	}
	return Read(ctx)
}

func turnOn(ctx context.Context, settings string) error {
	if err := errors.Join(install(ctx, stagingDir), os.RemoveAll(string(stagingDir))); err != nil {
		return err
	}
	if err := install(ctx, Dir); err != nil {
		return err
	}
	if err := atomicfile.Write(settingsFile, []byte(settings), readableByAll); err != nil {
		return err
	}
	if err := editPreloadFile(withLine); err != nil {
		return err
	}
	return atomicfile.Write(containerFile, []byte(withLine("")), readableByAll)
}

// install writes the shim's files, and checks that programs start with them.
func install(ctx context.Context, dir shim.Dir) error {
	if err := errors.Join(dir.CheckProtected(), dir.CheckReachable()); err != nil {
		return fmt.Errorf("%s is no place for a library that every program loads: %w", dir, err)
	}
	if err := dir.Write(); err != nil {
		return err
	}
	return checkStarts(ctx, dir, shim.Environment{}.WithShim(dir, shim.Settings{}))
}

// Off keeps the shim from every process that has not loaded it yet.
//
// The first stage stays, since a program that has just read the line would complain without it.
// The shim goes, so that a process which has the first stage already, and the workers that it
// forks, find nothing to load. The settings stay for one that has the shim, and has yet to use CUDA.
func Off() error {
	unlock, err := lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := editPreloadFile(withoutLine); err != nil {
		return err
	}
	if _, err := os.Stat(string(Dir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(atomicfile.Write(containerFile, nil, readableByAll), os.RemoveAll(Dir.Shim()))
}

// lock waits for any other command that switches the node, and clears up after one that was killed.
func lock() (unlock func(), err error) {
	if err := CheckRights(); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(lockFile, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(os.NewSyscallError("flock", err), file.Close())
	}
	for _, written := range []string{preloadFile(), string(Dir) + "/*", string(Dir) + "/*/*"} {
		leftovers, _ := filepath.Glob(atomicfile.TemporaryPattern(written))
		for _, path := range leftovers {
			_ = os.Remove(path) // it does no harm if it stays
		}
	}
	return func() { _ = file.Close() }, nil
}
