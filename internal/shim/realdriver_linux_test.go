//go:build amd64 && !android && !cudactx_nodriver

package shim_test

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// TestRealDrivers loads NVIDIA's own libraries under the shim, which needs no GPU.
func TestRealDrivers(t *testing.T) {
	drivers := filepath.SplitList(os.Getenv("CUDACTX_TEST_DRIVERS"))
	if len(drivers) == 0 {
		t.Skip("needs a list of real driver libraries in CUDACTX_TEST_DRIVERS")
	}
	program := shimtest.Build(t, "real_driver", "real_driver.c", "-ldl")
	for _, driver := range drivers {
		slots := importSlots(t, driver, "sched_yield")
		Above(t, "imports of sched_yield in "+driver, len(slots), 0)
		r := run{program: program, driver: driver, dir: testDir(t)}
		want := strings.Repeat("sched_yield: shim\n", len(slots)) + strings.Repeat("cuMemFree: driver\n", 4)
		Equal(t, driver, r.output(t, driver+" "+strings.Join(slots, " ")), want)
	}
}

// importSlots returns the offsets at which a library expects the address of a function.
func importSlots(t *testing.T, path, function string) (offsets []string) {
	library := Must(elf.Open(path))(t)
	defer func() { Check(t, library.Close()) }()
	symbols := Must(library.DynamicSymbols())(t) // which leaves out the first
	for _, section := range library.Sections {
		if section.Type != elf.SHT_RELA { //nolint:misspell // that is its name
			continue
		}
		relocations := make([]elf.Rela64, section.Size/section.Entsize)
		Check(t, binary.Read(section.Open(), library.ByteOrder, relocations))
		for _, relocation := range relocations {
			if index := elf.R_SYM64(relocation.Info); index > 0 && symbols[index-1].Name == function {
				offsets = append(offsets, strconv.FormatUint(relocation.Off, 10))
			}
		}
	}
	return offsets
}
