//go:build amd64 && !cudactx_nodriver

package loader_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/cudactx/cudactx/cuda/internal/loader"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func systemCopy(t *testing.T) string {
	return filepath.Join(Must(windows.GetSystemDirectory())(t), "nvcuda.dll")
}

func TestOnlyTheSystemDirectoryIsSearched(t *testing.T) {
	InChild(t, func(cmd *exec.Cmd) {
		cmd.Dir = filepath.Dir(Place(t, LibraryBytes(t, Good), FlatDir(t), "nvcuda.dll"))
		cmd.Env = append(cmd.Env, "PATH="+cmd.Dir)
	}, func() {
		lib, attempts := loader.Find("")
		if lib == nil {
			Equal(t, "attempt", attempts[0], loader.Attempt{Name: "nvcuda.dll", Reason: "not found"})
		} else {
			Equal(t, "path", strings.ToLower(lib.Path()), strings.ToLower(systemCopy(t)))
		}
	})
}

func TestDriverInTheSystemDirectory(t *testing.T) {
	if os.Getenv("WINEPREFIX") == "" {
		t.Skip("writes to the system directory, so it runs only in a Wine prefix")
	}
	InChild(t, func(*exec.Cmd) {
		file := Place(t, LibraryBytes(t, Good), systemCopy(t))
		t.Cleanup(func() { Check(t, os.Remove(file)) })
	}, func() {
		lib, attempts := loader.Find("")
		if lib == nil {
			t.Fatal(attempts)
		}
		Equal(t, "path", strings.ToLower(lib.Path()), strings.ToLower(systemCopy(t)))
	})
}
