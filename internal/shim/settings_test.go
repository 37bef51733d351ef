package shim_test

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// storedSettings has every word that a node may have stored. It must never change.
const storedSettings = "block,0=spin,a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1=adaptive,queries=sleep,report,full-command,flag-only,ignore-sync"

func TestStoredSettingsOpenWhole(t *testing.T) {
	want := shim.Settings{
		Modes: &shim.Modes{Fallback: flags.Block, Rules: []shim.Rule{
			{Mode: flags.Spin}, {UUID: "GPU-a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1", Mode: flags.Adaptive},
		}},
		Queries: counters.QueriesSleep, Report: true, FullCommand: true, FlagOnly: true, IgnoresSync: true,
	}
	Equal(t, "the text", want.String(), storedSettings)
	if got := shim.ParseSettings(storedSettings + ",of-a-later-release,7=nap\r\n"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	Equal(t, "no settings", shim.ParseSettings(shim.Settings{}.String()), shim.Settings{})
}

func FuzzSettings(f *testing.F) {
	f.Add(storedSettings)
	f.Add("1=spin, keep\n-1=yield,01=auto")
	plain := regexp.MustCompile(`^[a-z0-9,=-]+$`)
	f.Fuzz(func(t *testing.T, text string) {
		settings := shim.ParseSettings(text)
		if again := shim.ParseSettings(settings.String()); !reflect.DeepEqual(again, settings) || !plain.MatchString(settings.String()) {
			t.Errorf("%q gives %q, and that gives %q", text, settings, again)
		}
	})
}
