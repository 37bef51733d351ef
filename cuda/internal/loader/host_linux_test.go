//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package loader_test

// The search under other users, privileges and languages, and the fixes that errors name.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/ebitengine/purego"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/loader"
	. "github.com/cudactx/cudactx/internal/testbed"
)

const nobody = 65534

func skipUnderEmulator(t *testing.T) {
	if os.Getenv("CUDACTX_TEST_EXEC") != "" {
		t.Skip("needs this platform's own kernel and compiler")
	}
}

func TestUnreadableDirectoryIsNoDriver(t *testing.T) {
	m := machine{libraryPath: "@/private", prepare: func(root string, _ *exec.Cmd) {
		Check(t, os.Chmod(root, 0o755))
		Check(t, os.Mkdir(root+"/private", 0))
	}}
	m.run(t, func(root string) {
		if os.Geteuid() == 0 { // root may read everything
			Check(t, syscall.Seteuid(nobody))
			defer func() { Check(t, syscall.Seteuid(0)) }()
		}
		found, tried := searchBelow(root)
		wantNoDriver(t, found, tried)
		WantText(t, tried, "@/private/libcuda.so.1 this user may not look")
		WantError(t, ErrorOf(cuda.LoadLibrary(root+"/private/libcuda.so.1")), cuda.ErrDriverBroken)
	})
}

func TestMessagesInAnotherLanguage(t *testing.T) {
	machine{env: []string{"LANGUAGE=de", "LC_ALL=C.UTF-8"}}.run(t, func(root string) {
		const messages = 5 // LC_MESSAGES
		var setlocale func(category int32, locale string) uintptr
		purego.RegisterLibFunc(&setlocale, purego.RTLD_DEFAULT, "setlocale")
		_, english := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
		setlocale(messages, "C.UTF-8")
		if _, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW); err.Error() == english.Error() {
			t.Skip("needs the C library's German messages")
		}
		found, tried := searchBelow(root)
		wantNoDriver(t, found, tried)
	})
}

func TestPrivilegedProgramIgnoresTheEnvironment(t *testing.T) {
	skipUnderEmulator(t)
	m := machine{
		libraryPath: "@/mine", env: []string{"CUDACTX_LIBRARY=@/mine/libcuda.so.1"},
		files: map[string]Variant{"/mine/libcuda.so.1": Good},
	}
	m.prepare = func(root string, cmd *exec.Cmd) {
		cmd.Path = Place(t, Must(os.ReadFile(cmd.Path))(t), root, "setgid.test")
		if err := os.Chown(cmd.Path, -1, nobody); err != nil {
			t.Skipf("needs the right to change a file's group: %v", err)
		}
		Check(t, os.Chmod(cmd.Path, 0o750|os.ModeSetgid))
	}
	m.run(t, func(root string) {
		if os.Getegid() == os.Getgid() {
			t.Skip("setgid has no effect here")
		}
		Check(t, syscall.Setegid(os.Getgid()))    // it can take the group back, so it is still privileged
		t.Setenv("LD_LIBRARY_PATH", root+"/mine") // some C libraries leave it in the environment
		Equal(t, "CUDACTX_LIBRARY", cuda.LibraryFromEnvironment(), "")
		WantError(t, ErrorOf(cuda.Load()), cuda.ErrNoDriver)
		WantError(t, ErrorOf(cudactx.Open(t.Context())), cuda.ErrNoDriver)
		Must(cuda.LoadLibrary(root + "/mine/libcuda.so.1"))(t) // the program's own choice holds
	})
}

func TestDependencyBesideTheDriver(t *testing.T) {
	skipUnderEmulator(t)
	const dir = "/usr/lib64-nvidia"
	m := machine{prepare: func(root string, _ *exec.Cmd) {
		source := Place(t, nil, root, dir, "empty.c")
		for _, args := range [][]string{
			{source, "-o", root + dir + "/libnvidia-helper.so"},
			{"../../../internal/testbed/testdata/driver.c", "-o", root + dir + "/libcuda.so.1", "-L", root + dir, "-Wl,--no-as-needed", "-lnvidia-helper"},
		} {
			if output, err := exec.CommandContext(t.Context(), Compiler(t), append(args, "-shared", "-fPIC")...).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
		}
	}}
	t.Run("the error names a fix", func(t *testing.T) {
		m.search(t, func(_, tried string) {
			WantText(t, tried, "@"+dir+"/libcuda.so.1 it needs libnvidia-helper.so", "add @"+dir+" to LD_LIBRARY_PATH before the program starts true")
		})
	})
	m.libraryPath = "@" + dir
	t.Run("which works", func(t *testing.T) {
		m.search(t, func(found, _ string) { Equal(t, "found", found, dir+"/libcuda.so.1") })
	})
}

func TestHiddenDriverIsNamed(t *testing.T) {
	const compat, host = "/compat/libcuda.so.1", "/host/libcuda.so.1"
	m := machine{
		libraryPath: "@/compat:@/stubs:@/host", env: []string{"FAKE_CUINIT=803"},
		files: map[string]Variant{compat: Good, "/stubs/libcuda.so.1": Stub, host: Old},
	}
	m.run(t, func(root string) {
		WantText(t, fmt.Sprint(Must(cuda.Load())(t).Init()),
			"the loaded library is "+strconv.Quote(root+compat), "set CUDACTX_LIBRARY to "+strconv.Quote(root+host))
		t.Setenv("CUDACTX_LIBRARY", root+host)
		Equal(t, "the library after the fix", Must(cuda.Load())(t).Path(), root+host)
	})
}

func TestInspect(t *testing.T) {
	machine{}.run(t, func(root string) {
		inspect := func() loader.Host { return loader.InspectBelow(root, root+"/usr/local/nvidia/lib64/libcuda.so.1") }
		install := func(dir, version string) string {
			file := Place(t, []byte("library"), root, dir, "libcuda.so."+version)
			link := filepath.Join(root, dir, "libcuda.so.1")
			Check(t, os.Symlink(file, link))
			return link
		}
		Place(t, []byte("library"), root, "usr/local/nvidia/lib64/libcuda.so.1")
		Equal(t, "a bare machine", inspect(), loader.Host{NoModule: true})
		Place(t, []byte("580.2\n"), root, "sys/module/nvidia/version")
		install("usr/lib64", "535.1")
		Equal(t, "with another version's library", inspect(), loader.Host{ModuleVersion: "580.2"})
		fitting := install("usr/lib", "580.2")
		Equal(t, "with the module's library", inspect(), loader.Host{ModuleVersion: "580.2", OtherDriver: fitting})
	})
}

// The manual says that purego has this effect, and that the setuid family is spared.
func TestAllThreadsSyscallIsUnsupported(t *testing.T) {
	_, _, errno := syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0)
	Equal(t, "error", errno, syscall.ENOTSUP)
	Check(t, syscall.Setegid(os.Getegid()))
}
