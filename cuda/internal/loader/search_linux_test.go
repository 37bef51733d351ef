//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package loader_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/cuda/internal/abi"
	"github.com/cudactx/cudactx/cuda/internal/loader"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// onMachine lays out files below a root, and searches in a child process that
// starts in root/work. In libraryPath, @ stands for the root.
func onMachine(t *testing.T, libraryPath string, files map[string]Variant, check func(found, tried string)) {
	InChild(t, func(cmd *exec.Cmd) {
		if lib, _ := loader.Find(""); lib != nil {
			t.Skip("this machine's own driver would be found first")
		}
		root := Must(filepath.EvalSymlinks(t.TempDir()))(t)
		for name, variant := range files {
			if variant == "32-bit" {
				const elfClass = 4
				content := LibraryBytes(t, Good)
				content[elfClass] = 1
				Place(t, content, root, name)
			} else {
				Place(t, LibraryBytes(t, variant), root, name)
			}
		}
		cmd.Dir = filepath.Dir(Place(t, nil, root, "work", "empty"))
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+strings.ReplaceAll(libraryPath, "@", root))
	}, func() {
		root := filepath.Dir(Must(os.Getwd())(t))
		lib, attempts := loader.FindBelow(root)
		check(strings.TrimPrefix(pathOf(lib), root), strings.ReplaceAll(fmt.Sprint(attempts), root, "@"))
	})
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
	} {
		t.Run(name, func(t *testing.T) {
			file := dir + "/libcuda.so.1"
			onMachine(t, "", map[string]Variant{file: Good}, func(found, _ string) { Equal(t, "found", found, file) })
		})
	}
}

func TestSystemLoaderComesFirst(t *testing.T) {
	onMachine(t, "@/mine", map[string]Variant{"/mine/libcuda.so.1": Old, "/usr/lib/wsl/lib/libcuda.so.1": Good},
		func(found, _ string) { Equal(t, "found", found, "/mine/libcuda.so.1") })
}

func TestStubIsClosedAndSkipped(t *testing.T) {
	onMachine(t, "@/stubs:@/real", map[string]Variant{"/stubs/libcuda.so.1": Stub, "/real/libcuda.so.1": Good},
		func(found, _ string) {
			Equal(t, "found", found, "/real/libcuda.so.1")
			Equal(t, "the stub is still open", strings.Contains(string(Must(os.ReadFile("/proc/self/maps"))(t)), "/stubs/"), false)
		})
}

func TestOnlyTheStub(t *testing.T) {
	onMachine(t, "@/stubs", map[string]Variant{"/stubs/libcuda.so": Stub}, func(found, tried string) {
		Equal(t, "found", found, "")
		WantText(t, tried, "found at @/stubs/libcuda.so, but it is the CUDA toolkit's stub")
		Equal(t, "counts as damage", strings.Contains(tried, "true"), false)
	})
}

func TestUnusableCandidates(t *testing.T) {
	files := map[string]Variant{"/a/libcuda.so.1": "32-bit", "/b/libcuda.so.1": Incomplete}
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
