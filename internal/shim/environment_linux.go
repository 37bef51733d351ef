//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Environ writes a copy of the shim to the disk, and returns the environment in
// which programs load that in the driver's place.
func (s *Settings) Environ(environ []string) ([]string, error) {
	content, err := s.configure(library)
	if err != nil {
		return nil, err
	}
	dir, err := shimCopy{content, s.DriverPath}.store()
	if err != nil {
		return nil, err
	}
	var result, search []string
	var outer string
	// A Go program that is told which driver to load, or that prefers WSL's, may be built
	// with a release that would go round the shim for it.
	named := strings.HasPrefix(s.DriverPath, "/usr/lib/wsl/")
	for _, entry := range environ {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "LD_LIBRARY_PATH":
			search = SplitLibraryPath(value)
		case "CUDACTX_LIBRARY":
			named = named || value != ""
		case CopyVariable:
			outer = value
		default:
			result = append(result, entry)
		}
	}
	if named {
		result = append(result, "CUDACTX_LIBRARY="+filepath.Join(dir, libraryName))
	}

	// The copy goes just before the first directory that would beat it, or last. An earlier one
	// may yet get a driver, as when an entry point sets up cuda-compat, and that must then win.
	search = slices.DeleteFunc(search, func(other string) bool { return other != "" && (other == dir || other == outer) })
	position := slices.IndexFunc(search, s.offersDriver)
	if position < 0 {
		position = len(search)
	}
	search = slices.Insert(search, position, dir)
	return append(result, CopyVariable+"="+dir, "LD_LIBRARY_PATH="+strings.Join(search, ":")), nil
}

// offersDriver reports whether the system loader would take a driver from an entry of
// LD_LIBRARY_PATH, as things are now.
func (s *Settings) offersDriver(dir string) bool {
	if strings.Contains(dir, "$") { // only the system loader can expand $LIB and its like
		return true
	}
	if _, err := os.Stat(filepath.Join(dir, libraryName)); err == nil {
		return true
	}
	// The shorter name counts only if it is the driver. Mostly it is the toolkit's stub.
	short, _ := os.Stat(filepath.Join(dir, shortName))
	driver, _ := os.Stat(s.DriverPath)
	return os.SameFile(short, driver) || strings.HasPrefix(s.DriverPath, filepath.Join(dir, "glibc-hwcaps")+"/")
}
