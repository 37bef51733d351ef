package shim

import (
	"path"
	"strings"

	"github.com/cudactx/cudactx/internal/shim/control"
)

// The names of the files in a [Dir].
const (
	// ShimName is also the shim's soname, and the name of its file in memory.
	ShimName = control.Soname
	// PreloadName is the name of the first stage.
	PreloadName = "libcudactx-preload.so"
	// SettingsName is optional, and holds the text of [Settings] for all who preload from there.
	SettingsName = "settings"
)

// sanitizerDir is a detour in the path that is preloaded. AddressSanitizer ends a program unless the
// path of its first library has "libasan.so" in it. The file's own path must not, or a program
// with that sanitizer linked in would take it for a second one.
const sanitizerDir = "libasan.so.d"

// preloadPath leads each process to a library of its own architecture, so that a 32-bit one
// prints no complaint. The system loader expands the variable.
const preloadPath = "/" + sanitizerDir + "/../for-$PLATFORM/" + PreloadName

// platforms are the values of $PLATFORM, by Go's name for the architecture.
var platforms = []struct {
	arch  string
	names []string
}{
	{"amd64", []string{"x86_64", "haswell", "xeon_phi"}},
	{"386", []string{"i686", "i586"}},
	{"arm64", []string{"aarch64"}},
	{"arm", []string{"v7l", "v8l"}},
}

// expandedPlatforms are what is left of $PLATFORM after a second shell, or make, has expanded it.
var expandedPlatforms = []string{"", "LATFORM"}

// File is one of the files that a [Dir] must hold.
type File struct {
	Name    string // relative, with slashes
	Content []byte
}

// filesFor lays out one architecture's shim and first stage. Every other gets a library that does nothing.
// There are no links among them, since a wheel can hold none.
func filesFor(arch string, shim, stage []byte, empty func(arch string) []byte) []File {
	files := []File{
		{ShimName, shim},
		{path.Join(sanitizerDir, "README"), []byte("The path that is preloaded passes through this directory, so that AddressSanitizer accepts it.\n")},
	}
	add := func(names []string, content []byte) {
		for _, name := range names {
			files = append(files, File{path.Join("for-"+name, PreloadName), content})
		}
	}
	add(expandedPlatforms, stage)
	for _, platform := range platforms {
		if platform.arch == arch {
			add(platform.names, stage)
		} else {
			add(platform.names, empty(platform.arch))
		}
	}
	return files
}

// Dir is the absolute path of a directory that holds the [Files]. The system loader cannot
// preload from one with a space, a colon or a $ in it.
type Dir string

// Preload returns the entry for LD_PRELOAD or /etc/ld.so.preload. It must be neither cleaned nor expanded.
func (d Dir) Preload() string { return string(d) + preloadPath }

// Shim returns the path of the shim itself.
func (d Dir) Shim() string { return string(d) + "/" + ShimName }

// DirOfPreload returns the directory of an entry that [Dir.Preload] has made, also if its $PLATFORM has
// been expanded or its path cleaned since. It returns false for any other entry.
func DirOfPreload(entry string) (Dir, bool) {
	platformDir, found := strings.CutSuffix(path.Clean(entry), "/"+PreloadName)
	if !found || !strings.HasPrefix(path.Base(platformDir), "for-") {
		return "", false
	}
	return Dir(path.Dir(platformDir)), true
}
