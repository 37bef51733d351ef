package procfs

// This file parses /proc/PID/maps.

import (
	"bufio"
	"bytes"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Mapped is what a process has in its memory.
type Mapped struct {
	Driver     bool
	Context    bool // memory of a CUDA context
	FirstStage bool // the library that is preloaded, which loads the shim when the driver starts
	Shim       bool
	Counters   bool // a page that it writes to, as opposed to one that it reads as we do
	Unshared   bool // the mark that the shim leaves when it cannot make a page
	// These libraries have threads that spin.
	OpenMP, ONNXRuntime bool
}

// How /proc shows a memfd, and a file that has been removed or replaced.
const (
	memfdPrefix   = "/memfd:"
	deletedSuffix = " (deleted)"
)

// contextDevice is mapped by a process that has a context, and not by the children that it
// forks. WSL and Jetson have no such file.
const contextDevice = "/dev/nvidia-uvm"

// openMPName matches the libraries of GCC, LLVM and Intel, also as wheels rename them.
var openMPName = regexp.MustCompile(`^lib(gomp|omp|iomp5)[-.]`)

// parseMaps reads line by line, since a large program has tens of thousands of mappings.
func parseMaps(text io.Reader) (m Mapped, err error) {
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		// The path is the last column, and the only one with a slash. The second is the permissions.
		line := lines.Bytes()
		permissionsAt, pathAt := bytes.IndexByte(line, ' ')+1, bytes.IndexByte(line, '/')
		if pathAt < permissionsAt+len("rwxp") {
			continue
		}
		// The others are data, or a library that is only being read, as by ldconfig.
		if permissions := line[permissionsAt:][:len("rwxp")]; permissions[2] == 'x' || permissions[3] == 's' {
			m.add(string(permissions), strings.TrimSuffix(string(line[pathAt:]), deletedSuffix))
		}
	}
	return m, lines.Err()
}

func (m *Mapped) add(permissions, file string) {
	name := path.Base(file)
	isDriver := name == "libcuda.so" || strings.HasPrefix(name, "libcuda.so.")
	switch {
	case file == memfdPrefix+counters.Name && permissions == "rw-s":
		m.Counters = true
	case file == contextDevice:
		m.Context = true
	case isDriver && permissions == "---s":
		m.Unshared = true
	case !strings.HasSuffix(permissions, "xp"):
	case name == shim.ShimName || file == memfdPrefix+shim.ShimName:
		m.Shim = true
	case name == shim.PreloadName:
		m.FirstStage = true
	case isDriver:
		m.Driver = true
	case openMPName.MatchString(name):
		m.OpenMP = true
	case strings.Contains(name, "onnxruntime"):
		m.ONNXRuntime = true
	}
}
