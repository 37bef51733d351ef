package node

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// line is what nodes have in their preload file. Every later release must know it as its own.
const line = "/usr/lib/cudactx/node/libasan.so.d/../for-$PLATFORM/libcudactx-preload.so"

func TestOnlyOurLineChanges(t *testing.T) {
	const another = "/opt/cudactx/libasan.so.d/../for-$PLATFORM/libcudactx-preload.so\n"
	for _, c := range []struct{ before, on, off string }{
		{"", line + "\n", ""},
		{"/a.so", "/a.so\n" + line + "\n", "/a.so"},
		{"# why\n\n/a.so:/b.so\r\n", "# why\n\n/a.so:/b.so\r\n" + line + "\n", "# why\n\n/a.so:/b.so\r\n"},
		{line + "\n/a.so\n", line + "\n/a.so\n", "/a.so\n"},
		{"/a.so " + line + " # both\n", "/a.so " + line + " # both\n", "/a.so  # both\n"},
		{"#" + line + "\n", "#" + line + "\n" + line + "\n", "#" + line + "\n"},
		{line + "\r\n", line + "\n", ""},
		{line + "\n" + line, line + "\n", ""},
		{strings.Replace(line, "$PLATFORM", "", 1), line + "\n", ""},
		{another, another + line + "\n", another},
	} {
		Equal(t, "on, from "+c.before, withLine(c.before), c.on)
		Equal(t, "off, from "+c.before, withoutLine(c.before), c.off)
	}
}

func FuzzLine(f *testing.F) {
	f.Add("/a.so:", "#b\n\t/c.so")
	f.Add("\r ", " ")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, text := range []string{before + after, before + line + after} {
			others := slices.DeleteFunc(shim.PreloadEntries(text), isOurs)
			on, off := withLine(text), withoutLine(text)
			if !hasLine(on) {
				t.Errorf("our line is missing from %q", on)
			}
			Equal(t, "on, twice", withLine(on), on)
			Equal(t, "the others after on", strings.Join(slices.DeleteFunc(shim.PreloadEntries(on), isOurs), " "), strings.Join(others, " "))
			Equal(t, "what is left after off", strings.Join(shim.PreloadEntries(off), " "), strings.Join(others, " "))
		}
	})
}

// Nodes keep this file across upgrades. Add a file for a new form, and change none.
func TestStoredSettingsOpenWhole(t *testing.T) {
	const uuid = "a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a2"
	stored := strings.ReplaceAll(string(Must(os.ReadFile("testdata/format1-settings"))(t)), "\r", "")
	want := Status{On: true, Policy: "block," + uuid + "=spin", Queries: "sleep", Release: "v0.1.0+0123456789ab"}
	Equal(t, "the status", describeStored(stored), want)
	Equal(t, "the status with a later release's words", describeStored("later=1,"+stored+"more\n"), want)

	modes := &shim.Modes{Fallback: flags.Block, Rules: []shim.Rule{{UUID: "MIG-" + uuid, Mode: flags.Spin}}}
	Equal(t, "what this release writes", storedText(shim.Settings{Modes: modes, Queries: counters.QueriesSleep}, want.Release), stored)

	choices := Must(Must(flags.Parse(want.Policy))(t).Resolve([]flags.Device{{UUID: "MIG-" + uuid}}))(t)
	Equal(t, "the mode by the policy that is shown", choices[0].Mode, flags.Spin)
}
