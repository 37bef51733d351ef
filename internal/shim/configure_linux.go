//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/internal/shim/control"
)

// maxPath is MAX_PATH in native/settings/settings.h.
const maxPath = 4096

// settingsImage has the layout of struct settings in native/settings/settings.h, after its magic.
type settingsImage struct {
	driverPath                                        [maxPath]byte
	report, fullCommand, flagOnly, followsEnvironment bool
	choices                                           control.Choices
	modes                                             control.Modes
}

// configure returns a copy of a built library with the settings in it.
func (s *Settings) configure(library []byte) ([]byte, error) {
	image := settingsImage{
		report: s.Report, fullCommand: s.FullCommand, flagOnly: s.FlagOnly, followsEnvironment: s.FollowsEnvironment,
		choices: s.Choices, modes: s.Modes,
	}
	if len(s.DriverPath) >= maxPath || strings.Contains(s.DriverPath, "$") { // which the system loader expands
		return nil, fmt.Errorf("the driver's path %q is too long or has a $ in it", s.DriverPath)
	}
	copy(image.driverPath[:], s.DriverPath)

	library = slices.Clone(library)
	const magic = "cudactx/setting\x00"
	settings, dependency := bytes.Index(library, []byte(magic)), bytes.Index(library, bytes.Repeat([]byte("_"), maxPath-1))
	if settings < 0 || dependency < 0 {
		return nil, errors.New("the shim has no place for its settings")
	}
	copy(library[dependency:], image.driverPath[:])
	if _, err := binary.Encode(library[settings+len(magic):], binary.LittleEndian, &image); err != nil {
		return nil, err
	}
	return library, hideMissing(library, s.DriverPath)
}

// hideMissing stops the library from exporting a wrapper of a call that the driver
// lacks. Programs take a symbol's presence to mean that they may call it.
func hideMissing(library []byte, driverPath string) error {
	driver, err := elf.Open(driverPath)
	if err != nil {
		return fmt.Errorf("reading the driver %q: %w", driverPath, err)
	}
	defer func() { _ = driver.Close() }()
	driverSymbols, err := driver.DynamicSymbols()
	if err != nil {
		return fmt.Errorf("reading the driver %q: %w", driverPath, err)
	}
	present := map[string]bool{}
	for _, symbol := range driverSymbols {
		present[symbol.Name] = symbol.Section != elf.SHN_UNDEF && elf.ST_TYPE(symbol.Info) == elf.STT_FUNC // as the shim decides
	}

	shim, err := elf.NewFile(bytes.NewReader(library))
	if err != nil {
		return err
	}
	symbols, err := shim.DynamicSymbols()
	if err != nil {
		return err
	}
	table := library[shim.SectionByType(elf.SHT_DYNSYM).Offset:]
	for i, symbol := range symbols {
		if strings.HasPrefix(symbol.Name, "cu") && !strings.HasPrefix(symbol.Name, "cudactx_") && !present[symbol.Name] {
			entry := table[(i+1)*elf.Sym64Size:] // DynamicSymbols leaves out the first
			undefined := elf.Sym64{Name: binary.LittleEndian.Uint32(entry), Info: elf.ST_INFO(elf.STB_WEAK, elf.STT_NOTYPE)}
			if _, err := binary.Encode(entry, binary.LittleEndian, undefined); err != nil {
				return err
			}
		}
	}
	return nil
}
