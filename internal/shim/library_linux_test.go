//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

// These tests are of the built libraries in lib.

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func builtLibrary(t *testing.T, name string) *elf.File {
	t.Helper()
	return Must(elf.NewFile(bytes.NewReader(Must(os.ReadFile("lib/" + name + ".so"))(t))))(t)
}

func TestTheLibrariesNeedOnlyAnOldLibcAndExportNoDriverCall(t *testing.T) {
	glibc := []string{"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"}
	for _, arch := range []string{"amd64", "arm64"} {
		library := builtLibrary(t, "shim_"+arch)
		for _, needed := range Must(library.ImportedLibraries())(t) {
			if !slices.Contains(glibc, needed) {
				t.Errorf("%s needs %s", arch, needed)
			}
		}
		if slices.ContainsFunc(library.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_TLS }) {
			t.Errorf("%s has thread-local variables, for which some systems have little room", arch)
		}
		for _, symbol := range Must(library.DynamicSymbols())(t) {
			var minor int
			if symbol.Section != elf.SHN_UNDEF {
				if !strings.HasPrefix(symbol.Name, "cudactx_") && symbol.Name != "__gmon_start__" {
					t.Errorf("%s exports %s", arch, symbol.Name)
				}
			} else if elf.ST_BIND(symbol.Info) == elf.STB_WEAK {
				continue
			} else if _, err := fmt.Sscanf(symbol.Version, "GLIBC_2.%d", &minor); err != nil || minor > 17 {
				t.Errorf("%s needs %s of %q", arch, symbol.Name, symbol.Version)
			}
		}
	}
}

func TestTheLibrariesThatArePreloadedNeedNothing(t *testing.T) {
	// The marks are IBT and SHSTK on amd64, and BTI, PAC and GCS on arm64.
	for name, marks := range map[string]uint32{"stage_amd64": 0b11, "stage_arm64": 0b111, "empty_amd64": 0b11, "empty_arm64": 0b111, "empty_386": 0b11} {
		library := builtLibrary(t, name)
		Equal(t, "what "+name+" needs", fmt.Sprint(Must(library.ImportedLibraries())(t)), "[]")
		symbols, _ := library.DynamicSymbols() // an empty library may have no table
		for _, symbol := range symbols {
			if symbol.Section == elf.SHN_UNDEF {
				Equal(t, "the binding of "+symbol.Name, elf.ST_BIND(symbol.Info), elf.STB_WEAK)
			} else {
				Equal(t, "what "+name+" exports", symbol.Name, "__gmon_start__")
			}
		}
		for _, section := range []string{".data", ".bss", ".tbss", ".init_array"} {
			Equal(t, name+"'s section "+section, library.Section(section), nil)
		}
		for _, segment := range library.Progs {
			if segment.Type == elf.PT_GNU_STACK {
				Equal(t, "the stack that "+name+" asks for", segment.Flags, elf.PF_R|elf.PF_W)
			}
		}
		const marksOffset = 24 // after the note's header and name, and the property's type and size
		Equal(t, "the marks of "+name, binary.LittleEndian.Uint32(Must(library.Section(".note.gnu.property").Data())(t)[marksOffset:]), marks)
	}
}
