//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

import (
	"embed"
	"runtime"
)

// Supported says whether this platform has a shim.
const Supported = true

//go:embed lib/empty_*.so
var emptyLibraries embed.FS

// Files returns the files that a [Dir] must hold.
func Files() []File { return filesFor(runtime.GOARCH, library, stage, emptyLibrary) }

func emptyLibrary(arch string) []byte {
	content, _ := emptyLibraries.ReadFile("lib/empty_" + arch + ".so") // each architecture in platforms has one
	return content
}
