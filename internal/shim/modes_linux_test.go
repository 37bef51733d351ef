//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

// These tests are of how the shim comes by each device's mode. TestNative runs those that need its program.

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// What the scenario "modes" prints for a device, on which the program asks for yield, which is 2.
var modeLines = map[flags.Mode]string{
	flags.Keep: "2 driver\n", flags.Auto: "0 driver\n", flags.Spin: "1 driver\n", flags.Yield: "2 driver\n",
	flags.Block: "4 shim\n", flags.Adaptive: "4 shim\n",
}

const flagOnlyLine = "4 driver\n"

func testModes(t *testing.T, r run) {
	for mode, want := range modeLines {
		Equal(t, mode.String(), r.with(mode).output(t, "resolver modes"), want+want)
	}
	r.output(t, "resolver changes_of_mode")
	r = r.withSecond(flags.Yield)
	r.output(t, "resolver two_modes")
	r.output(t, "resolver reused_handles")
	r.output(t, "resolver many_handles")
	Equal(t, "an override", r.output(t, "resolver modes"), "4 shim\n2 driver\n")
	r.environ = []string{"CUDA_VISIBLE_DEVICES=1"}
	Equal(t, "a worker that sees only that device", r.output(t, "resolver modes"), "2 driver\n")
	r.settings.FlagOnly = true
	Equal(t, "the flag alone", r.with(flags.Adaptive).output(t, "resolver modes"), flagOnlyLine)
}

// testEnvironment holds the shim's reading of CUDACTX_SYNC to package flags.
func testEnvironment(t *testing.T, r run) {
	ignoring := r
	ignoring.settings.IgnoresSync = true
	Equal(t, "when it is to be ignored", ignoring.output(t, "resolver modes spin"), "4 shim\n4 shim\n")
	r = r.withSecond(flags.Auto)
	const own = "4 shim\n0 driver\n"
	Equal(t, "set after the driver was loaded", r.output(t, "resolver modes spin"), "1 driver\n1 driver\n")
	for _, text := range []string{
		"keep", "auto", "spin", "yield", "block", "adaptive", "\uFEFF'Spin' # fast\r\n", "", "# only a note",
		"spin,block", "spin,1=block", "spin#fast", "4", "schedulespin", "cuctxschedcuctxspin", "\x1b[2Jspin", strings.Repeat("spin", 99),
	} {
		r.environ = []string{"CUDACTX_SYNC=" + text}
		got := r.output(t, "resolver modes")
		policy, err := flags.Parse(text)
		switch mode, hasDefault := policy.Default(); {
		case err != nil || policy.HasSelectors():
			line, rest, _ := strings.Cut(got, "\n")
			WantText(t, line, "CUDACTX_SYNC", `"cudactx run"`)
			Equal(t, strconv.Quote(text), rest, own)
		case hasDefault:
			Equal(t, strconv.Quote(text), got, modeLines[mode]+modeLines[mode])
		default:
			Equal(t, strconv.Quote(text), got, own)
		}
	}
}

// testDefault is of programs to which nobody gave a policy, or somebody did after all.
func testDefault(t *testing.T, r run) {
	const driverBlocks, shimSleeps = "4\n", "2\n"
	Equal(t, "with a policy", r.output(t, "resolver asks_for_block"), shimSleeps)
	r.settings.Modes = nil
	Equal(t, "without one", r.output(t, "resolver asks_for_block"), driverBlocks)
	r.each(t, "resolver", "own_block", "block_written_back", "block_after_a_reading", "own_yield", "waits", "primary_flags")
	r.settings.Report = true
	WantText(t, r.output(t, "resolver asks_for_block"), "keep (the program chose block)")
	r.settings.Report, r.environ = false, []string{"CUDACTX_SYNC=adaptive"}
	Equal(t, "with one in the environment", r.output(t, "resolver asks_for_block"), shimSleeps)
	r.driver, r.environ = shimtest.BuildDriver(t, "-DNO_YIELD"), nil
	r.each(t, "resolver", "default_without_pause")
}

func testDisabled(t *testing.T, r run) {
	r.settings.Report = true
	r.each(t, "resolver", "disabled yes")
	r.environ = []string{shim.DisableVariable + "=1", "CUDACTX_SYNC=junk"}
	r.each(t, "resolver", "disabled")
	r.settings.Report, r.environ = false, []string{shim.DisableVariable + "=0"}
	r.each(t, "resolver", "waits")
}

// testSettings is of their text, and of where that comes from.
func testSettings(t *testing.T, r run) {
	const sleeps, spins, yields = "4 shim\n", "1 driver\n", "2 driver\n"
	r.dir = testDir(t)
	for _, c := range []struct{ file, variable, want string }{
		{"", "", sleeps + sleeps},
		{"spin\r\n", "", spins + spins},
		{"spin", "default", spins + spins},
		{"block,1=spin", "yield", yields + yields},
		{"", "block,1=spin,a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1=yield", sleeps + yields},
		{"", "block,a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1=yield,1=spin", sleeps + spins},
		{"", "later,0=nap,=,spin," + strings.Repeat("x", 999) + "=block," + strings.Repeat("0", 40) + "=block", spins + spins},
		{"block" + strings.Repeat(",a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0=adaptive", shim.MaxRules-1) + ",0=spin,1=spin", "", spins + sleeps},
	} {
		Check(t, os.WriteFile(filepath.Join(string(r.dir), shim.SettingsName), []byte(c.file), 0o644))
		Equal(t, fmt.Sprintf("%.40q under %.40q", c.file, c.variable), r.withVariables(shim.SettingsVariable+"="+c.variable).output(t, "resolver modes"), c.want)
	}
}
