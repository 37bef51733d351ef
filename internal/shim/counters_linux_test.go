//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

// These tests hold package counters to the C that it mirrors.

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/cudactx/cudactx/internal/shim/counters"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// TestNativePageHasGosLayout has the C compiler check each of Go's values.
func TestNativePageHasGosLayout(t *testing.T) {
	var p counters.Page
	var slot counters.Slot
	program := "#include <stddef.h>\n#include <string.h>\n#include \"../native/counters/page.h\"\n"
	for inC, inGo := range map[string]uintptr{
		"PAGE_VERSION":                             counters.Version,
		"sizeof(struct page)":                      uintptr(counters.Size),
		"offsetof(struct page, details)":           unsafe.Offsetof(p.Details),
		"offsetof(struct page, forwards)":          unsafe.Offsetof(p.Forwards),
		"offsetof(struct page, own_queries)":       unsafe.Offsetof(p.OwnQueries),
		"offsetof(struct page, requested_queries)": unsafe.Offsetof(p.RequestedQueries),
		"offsetof(struct page, trial)":             unsafe.Offsetof(p.Trial),
		"offsetof(struct device_details, traits)":  unsafe.Offsetof(p.Details[0].Traits),
		"PROGRAM_CHOSE":                            uintptr(counters.ProgramChose),
		"MIG_INSTANCE":                             uintptr(counters.MIGInstance),
		"offsetof(struct slot, launches)":          unsafe.Offsetof(slot.Launches),
		"offsetof(struct slot, waiting_since)":     unsafe.Offsetof(slot.WaitingSince),
		"offsetof(struct slot, looked_at)":         unsafe.Offsetof(slot.LookedAt),
		"QUERIES_SPIN":                             uintptr(counters.QueriesSpin),
		"QUERIES_SLEEP":                            uintptr(counters.QueriesSleep),
		"TRIAL_SPIN":                               uintptr(counters.TrialSpin),
		"TRIAL_QUERIES_SLEEP":                      uintptr(counters.TrialQueriesSleep),
		"MAX_TRIAL_MS":                             uintptr(counters.MaxTrialLife.Milliseconds()),
		"TRIAL_BITS":                               counters.TrialBits,
		"MAX_SILENCE_MS":                           uintptr(counters.MaxSilence.Milliseconds()),
		"offsetof(struct page, version)":           unsafe.Offsetof(p.Version),
		"offsetof(struct page, redirected)":        unsafe.Offsetof(p.Redirected),
		"offsetof(struct page, requested_mode)":    unsafe.Offsetof(p.RequestedMode),
		"offsetof(struct page, devices)":           unsafe.Offsetof(p.Devices),
		"offsetof(struct page, slots)":             unsafe.Offsetof(p.Slots),
		"MAX_DEVICES":                              uintptr(len(p.Devices)),
		"sizeof(struct page_device)":               unsafe.Sizeof(p.Devices[0]),
		"offsetof(struct page_device, mode)":       unsafe.Offsetof(p.Devices[0].Mode),
		"sizeof(struct slot)":                      unsafe.Sizeof(slot),
		"offsetof(struct slot, asleep)":            unsafe.Offsetof(slot.Asleep),
		"offsetof(struct slot, polling)":           unsafe.Offsetof(slot.Polling),
		"offsetof(struct slot, queries)":           unsafe.Offsetof(slot.Queries),
		"offsetof(struct slot, in_driver)":         unsafe.Offsetof(slot.InDriver),
		"offsetof(struct slot, in_driver_since)":   unsafe.Offsetof(slot.InDriverSince),
		"WAIT_KINDS":                               uintptr(counters.Kinds),
	} {
		program += fmt.Sprintf("_Static_assert(%s == %d, %[1]q);\n", inC, inGo)
	}
	for kind := range counters.Kinds {
		program += fmt.Sprintf("_Static_assert(WAIT_%s == %d, %[1]q);\n", strings.ToUpper(kind.String()), kind)
	}
	program += fmt.Sprintf("int main(void) { return strcmp(PAGE_NAME, %q) || memcmp(PAGE_MAGIC, %q, sizeof PAGE_MAGIC); }\n", counters.Name, counters.Magic)
	Check(t, shimtest.Command(t, shimtest.Build(t, "layout", "-I.", Place(t, []byte(program), t.TempDir(), "layout.c"))).Run())
}
