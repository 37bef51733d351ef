package shim

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// PreloadVariable names the system loader's list of libraries for every program.
	PreloadVariable = "LD_PRELOAD"
	// CacheVariable names the directory for the shim's files, where they are not installed. Its
	// owner and permissions are up to whoever sets it.
	CacheVariable = "CUDACTX_CACHE"
	// PathVariable names the system loader's list of directories.
	PathVariable = "LD_LIBRARY_PATH"
)

// preloadSeparators are the characters at which the system loader splits LD_PRELOAD.
const preloadSeparators = " :"

// Environment is a process's variables, each as NAME=value.
type Environment []string

// Get returns a variable's value, or "".
func (e Environment) Get(name string) string {
	for _, entry := range e {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// With returns the environment with a variable set.
func (e Environment) With(name, value string) Environment {
	return append(e.Without(name), name+"="+value)
}

// Without returns the environment with a variable removed.
func (e Environment) Without(name string) Environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// Preloads returns the entries of LD_PRELOAD.
func (e Environment) Preloads() []string {
	return strings.FieldsFunc(e.Get(PreloadVariable), func(r rune) bool { return strings.ContainsRune(preloadSeparators, r) })
}

// WithShim returns the environment in which programs get the shim in dir, and no other, with these
// settings. The first stage comes after the job's own preloads, which may insist on being first.
func (e Environment) WithShim(dir Dir, settings Settings) Environment {
	e = e.WithoutShim()
	preloads := dir.Preload()
	if own := e.Get(PreloadVariable); own != "" {
		preloads = own + ":" + preloads
	}
	return e.With(PreloadVariable, preloads).With(SettingsVariable, settings.String())
}

// WithoutShim returns the environment as it was before any shim was put into it.
func (e Environment) WithoutShim() Environment {
	isFirstStage := func(entry string) bool {
		_, isOurs := DirOfPreload(entry)
		return isOurs
	}
	return e.withoutEntries(PreloadVariable, e.Preloads(), isFirstStage).Without(SettingsVariable).withoutStandIn()
}

// withoutStandIn removes what an earlier release left: a directory on the library path with a
// library that stands in for the driver. A program would otherwise run under two shims.
func (e Environment) withoutStandIn() Environment {
	const dirVariable, libraryVariable = "CUDACTX_SHIM", "CUDACTX_LIBRARY"
	named := e.Get(dirVariable)
	// Some launchers forward only the library path, so such a directory is also known by its link to the driver.
	isStandIn := func(dir string) bool {
		_, linkErr := os.Readlink(filepath.Join(dir, "driver"))
		_, aliasErr := os.Stat(filepath.Join(dir, "alias.so"))
		return filepath.IsAbs(dir) && (dir == named || (linkErr == nil && aliasErr == nil))
	}
	if dir := filepath.Dir(e.Get(libraryVariable)); isStandIn(dir) {
		e = e.Without(libraryVariable)
		// The job had named a driver, which may not be on this node.
		if driver, err := filepath.EvalSymlinks(filepath.Join(dir, "driver")); err == nil {
			e = e.With(libraryVariable, driver)
		}
	}
	return e.withoutEntries(PathVariable, strings.Split(e.Get(PathVariable), ":"), isStandIn).Without(dirVariable)
}

// withoutEntries removes the unwanted entries from a variable's list. If there are none, it leaves the text as it is.
func (e Environment) withoutEntries(name string, entries []string, isUnwanted func(string) bool) Environment {
	switch rest := slices.DeleteFunc(slices.Clone(entries), isUnwanted); len(rest) {
	case len(entries):
		return e
	case 0:
		return e.Without(name)
	default:
		return e.With(name, cmp.Or(strings.Join(rest, ":"), ".")) // a lone empty entry means the working directory
	}
}
