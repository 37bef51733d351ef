package shim_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestWriteReplacesOnlyWhatIsDamaged(t *testing.T) {
	if !shim.Supported {
		t.Skip(shim.ErrUnsupported)
	}
	dir := shim.Dir(filepath.Join(t.TempDir(), "new", "cache"))
	path := func(i int) string { return filepath.Join(string(dir), shim.Files()[i].Name) }
	wantWhole := func() {
		for i, file := range shim.Files() {
			content, _ := os.ReadFile(path(i))
			Equal(t, "the length of "+file.Name, len(content), len(file.Content))
		}
	}
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			Equal(t, "the error", dir.Write(), nil)
			wantWhole()
		})
	}
	writers.Wait()

	Check(t, os.Truncate(path(0), 10))
	Check(t, os.Chmod(path(1), 0o600))
	damaged, whole := Must(os.Stat(path(0)))(t), Must(os.Stat(path(2)))(t)
	Check(t, dir.Write())
	wantWhole()
	Equal(t, "the mode", Must(os.Stat(path(1)))(t).Mode(), 0o644)
	// Writing over a library would crash the programs that have it mapped.
	Equal(t, "the damaged file was written over", os.SameFile(damaged, Must(os.Stat(path(0)))(t)), false)
	Equal(t, "the whole file was left alone", os.SameFile(whole, Must(os.Stat(path(2)))(t)), true)
}
