//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package loader

// The shim is cudactx's stand-in for the driver: a library that is loaded under the driver's
// name and depends on the real one. Where it stands in front of a driver, every call must go
// through it, since it keeps the driver's flags different from what they read as.

import (
	"os"
	"path/filepath"

	"github.com/ebitengine/purego"
)

// These three are package shim's, which lies above this one.
const (
	// shimFunction is exported by the shim and by no driver.
	shimFunction = "cudactx_get_modes"
	// shimVariable names the directory of the shim that "cudactx run" meant for this process.
	shimVariable = "CUDACTX_SHIM"
	// shimDriverLink, in that directory, is a link to the driver which that shim stands in for.
	shimDriverLink = "driver"
)

// loadShimFor loads the shim of "cudactx run", if that stands in for the driver at path.
// Loaded first, the driver would answer to its name from then on, and nobody would get the shim.
func loadShimFor(path string) {
	dir := os.Getenv(shimVariable)
	if !filepath.IsAbs(dir) || privileged() || isLoaded(path) {
		return
	}
	wanted, _ := os.Stat(path)
	if behind, err := os.Stat(filepath.Join(dir, shimDriverLink)); err == nil && os.SameFile(wanted, behind) {
		_, _ = purego.Dlopen(filepath.Join(dir, soname), openMode) // if it fails, the driver is used bare
	}
}

// throughShim exchanges a driver's handle for that of the loaded shim in front of it, if there is one.
func (h handle) throughShim() handle {
	// The system loader answers with whichever library came first under the driver's name.
	first, err := purego.Dlopen(soname, openMode|alreadyLoadedOnly)
	if err != nil {
		return h
	}
	kept, dropped := h, handle(first)
	if dropped.lookUpOwn(shimFunction).Address != 0 && dropped.driverAddress() == h.driverAddress() {
		kept, dropped = dropped, kept
	}
	dropped.close()
	return kept
}
