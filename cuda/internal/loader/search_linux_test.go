//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package loader_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/abi"
	"github.com/cudactx/cudactx/cuda/internal/loader"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// Files that are no build of the C library.
const (
	wrongClass Variant = "32-bit"
	empty      Variant = "empty"
)

// built keeps each variant, so that it is compiled once.
var built struct {
	sync.Mutex
	content map[Variant][]byte
}

func content(t *testing.T, variant Variant) []byte {
	switch variant {
	case empty:
		return nil
	case wrongClass:
		const elfClass = 4
		library := slices.Clone(content(t, Good))
		library[elfClass] = 1
		return library
	default:
	}
	built.Lock()
	defer built.Unlock()
	if built.content == nil {
		built.content = map[Variant][]byte{}
	}
	if built.content[variant] == nil {
		built.content[variant] = LibraryBytes(t, variant)
	}
	return built.content[variant]
}

// machine is files below a root, and the environment of a process that starts in
// root/work. In libraryPath and env, @ stands for the root.
type machine struct {
	libraryPath string
	files       map[string]Variant
	env         []string
	prepare     func(root string, cmd *exec.Cmd)
}

// run runs body in a child process on the machine.
func (m machine) run(t *testing.T, body func(root string)) {
	InChild(t, func(cmd *exec.Cmd) {
		if lib, _ := loader.Find(""); lib != nil {
			t.Skip("this machine's own driver would be found first")
		}
		root := Must(filepath.EvalSymlinks(Must(os.MkdirTemp("", "cudactx"))(t)))(t) // not TempDir, whose parent is private
		t.Cleanup(func() { Check(t, os.RemoveAll(root)) })
		for name, variant := range m.files {
			Place(t, content(t, variant), root, name)
		}
		cmd.Dir = filepath.Dir(Place(t, nil, root, "work", "empty"))
		for _, entry := range append(m.env, "LD_LIBRARY_PATH="+m.libraryPath) {
			cmd.Env = append(cmd.Env, strings.ReplaceAll(entry, "@", root))
		}
		if m.prepare != nil {
			m.prepare(root, cmd)
		}
	}, func() { body(filepath.Dir(Must(os.Getwd())(t))) })
}

func (m machine) search(t *testing.T, check func(found, tried string)) {
	m.run(t, func(root string) { check(searchBelow(root)) })
}

func searchBelow(root string) (found, tried string) {
	lib, attempts := loader.FindBelow(root)
	return strings.TrimPrefix(pathOf(lib), root), strings.ReplaceAll(fmt.Sprint(attempts), root, "@")
}

func onMachine(t *testing.T, libraryPath string, files map[string]Variant, check func(found, tried string)) {
	machine{libraryPath: libraryPath, files: files}.search(t, check)
}

func wantNoDriver(t *testing.T, found, tried string) {
	t.Helper()
	if found != "" || strings.Contains(tried, " true}") {
		t.Errorf("found %q, or counted something as damage: %s", found, tried)
	}
}

func pathOf(lib *abi.Library) string {
	if lib == nil {
		return ""
	}
	return lib.Path()
}

func TestKnownPlaces(t *testing.T) {
	triplet := map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[runtime.GOARCH]
	for name, dir := range map[string]string{
		"WSL": "/usr/lib/wsl/lib", "NixOS": "/run/opengl-driver/lib", "container": "/usr/local/nvidia/lib64",
		"Jetson": "/usr/lib/" + triplet + "/tegra", "Ubuntu": "/usr/lib/" + triplet, "Fedora": "/usr/lib64",
		"Colab": "/usr/lib64-nvidia", "Apptainer": "/.singularity.d/libs", "snap": "/var/lib/snapd/lib/gl",
	} {
		t.Run(name, func(t *testing.T) {
			file := dir + "/libcuda.so.1"
			onMachine(t, "", map[string]Variant{file: Good}, func(found, _ string) { Equal(t, "found", found, file) })
		})
	}
}

func TestSystemLoaderComesFirst(t *testing.T) {
	onMachine(t, "@/mine", map[string]Variant{"/mine/libcuda.so.1": Old, "/usr/local/nvidia/lib64/libcuda.so.1": Good},
		func(found, _ string) { Equal(t, "found", found, "/mine/libcuda.so.1") })
}

func TestStubIsClosedAndSkipped(t *testing.T) {
	onMachine(t, "@/stubs:@/real", map[string]Variant{"/stubs/libcuda.so.1": Stub, "/real/libcuda.so.1": Good},
		func(found, _ string) {
			Equal(t, "found", found, "/real/libcuda.so.1")
			WantNoText(t, string(Must(os.ReadFile("/proc/self/maps"))(t)), "/stubs/")
		})
}

func TestOnlyTheStub(t *testing.T) {
	for _, answer := range []string{"34", "-1"} {
		t.Run(answer, func(t *testing.T) {
			m := machine{libraryPath: "@/stubs", files: map[string]Variant{"/stubs/libcuda.so": Stub}, env: []string{"FAKE_STUB=" + answer}}
			m.search(t, func(found, tried string) {
				wantNoDriver(t, found, tried)
				WantText(t, tried, "found at @/stubs/libcuda.so, but it is the CUDA toolkit's stub")
			})
		})
	}
}

func TestWSLsDriverBeatsTheDistributions(t *testing.T) {
	const own, wsl = "/own/libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"
	m := machine{libraryPath: "@/own", files: map[string]Variant{own: Old, wsl: Good}}
	t.Run("in a new process", func(t *testing.T) {
		m.search(t, func(found, _ string) { Equal(t, "found", found, wsl) })
	})
	t.Run("unless that is in use", func(t *testing.T) {
		m.run(t, func(root string) {
			loader.Find(root + own)
			found, _ := searchBelow(root)
			Equal(t, "found", found, own)
		})
	})
}

func TestLeftoversAreNoDriver(t *testing.T) {
	for name, file := range map[string]string{
		"empty file": "/a/libcuda.so.1", "empty link name": "/a/libcuda.so", "directory": "/a/libcuda.so.1/x", "file as directory": "/a",
	} {
		t.Run(name, func(t *testing.T) {
			onMachine(t, "@/a", map[string]Variant{file: empty}, func(found, tried string) { wantNoDriver(t, found, tried) })
		})
	}
}

func TestPathIsTheLoadedFile(t *testing.T) {
	const file = "/real dir/libcuda.so.580.1"
	m := machine{libraryPath: "@/links", files: map[string]Variant{file: Good, "/links/x": empty}, prepare: func(root string, _ *exec.Cmd) {
		Check(t, os.Symlink(root+file, root+"/links/libcuda.so.1"))
	}}
	t.Run("behind a link", func(t *testing.T) {
		m.run(t, func(root string) {
			driver := Must(cuda.Load())(t)
			Equal(t, "path", driver.Path(), root+file)
			Equal(t, "devices, which there are only after cuInit", Must(driver.DeviceCount())(t), 0)
		})
	})
	t.Run("but FindLibrary keeps the link", func(t *testing.T) {
		m.run(t, func(root string) {
			Equal(t, "Find", fmt.Sprintln(cuda.Find()), root+file+" false <nil>\n")
			Equal(t, "FindLibrary", fmt.Sprintln(cuda.FindLibrary("")), root+"/links/libcuda.so.1 false <nil>\n")
			Must(cuda.Load())(t)
			Equal(t, "once it is loaded", fmt.Sprintln(cuda.FindLibrary("")), root+"/links/libcuda.so.1 true <nil>\n")
		})
	})
	t.Run("deleted since other code loaded it", func(t *testing.T) {
		m.run(t, func(root string) {
			Must(purego.Dlopen(root+file, purego.RTLD_NOW))(t)
			Check(t, os.Remove(root+file))
			Equal(t, "path", Must(cuda.Load())(t).Path(), root+file)
		})
	})
}

func TestUnusableCandidates(t *testing.T) {
	files := map[string]Variant{"/a/libcuda.so.1": wrongClass, "/b/libcuda.so.1": Incomplete}
	t.Run("are listed", func(t *testing.T) {
		onMachine(t, "@/a:@/b", files, func(found, tried string) {
			Equal(t, "found", found, "")
			WantText(t, tried, "@/a/libcuda.so.1: wrong ELF class: ELFCLASS32 true",
				"@/b/libcuda.so.1 it lacks cuDevicePrimaryCtxGetState", "@/usr/lib64/libcuda.so.1 not found false")
		})
	})
	files["/usr/lib64/libcuda.so.1"] = Good
	t.Run("are passed over", func(t *testing.T) {
		onMachine(t, "@/a:@/b", files, func(found, _ string) { Equal(t, "found", found, "/usr/lib64/libcuda.so.1") })
	})
}

func TestNeverFromTheWorkingDirectory(t *testing.T) {
	for i, c := range []struct{ libraryPath, planted string }{
		{"", "libcuda.so.1"},
		{":@/none", "libcuda.so.1"},
		{"@/none:.", "libcuda.so"},
		{"lib", "lib/libcuda.so.1"},
		{".", "glibc-hwcaps/x86-64-v2/libcuda.so.1"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			onMachine(t, c.libraryPath, map[string]Variant{"/work/" + c.planted: Good}, func(found, _ string) {
				Equal(t, "found", found, "")
			})
		})
	}
}
