package flags_test

import (
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
)

func TestParseModeKnowsEverySpelling(t *testing.T) {
	for want, spellings := range map[flags.Mode][]string{
		flags.Keep:     {"keep"},
		flags.Auto:     {"auto", "cudaDeviceScheduleAuto", "CU_CTX_SCHED_AUTO"},
		flags.Spin:     {" SPIN\r\n", "cudaDeviceScheduleSpin", "CU_CTX_SCHED_SPIN"},
		flags.Yield:    {`"yield"`, "cudaDeviceScheduleYield", "CU_CTX_SCHED_YIELD"},
		flags.Adaptive: {"Adaptive"},
		flags.Block: {
			"block", "blocking_sync", "BlockingSync", "cudaDeviceScheduleBlockingSync",
			"cudaDeviceBlockingSync", "CU_CTX_SCHED_BLOCKING_SYNC", "CU_CTX_BLOCKING_SYNC",
		},
	} {
		for _, text := range append(spellings, want.String()) {
			if got, err := flags.ParseMode(text); got != want || err != nil {
				t.Errorf("ParseMode(%q) = %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestBadModeIsExplainedAndChangesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"blok": `"blok": did you mean "block"?`,
		"4":    `did you mean "block"?`,
		"0x1":  `did you mean "spin"?`,
		"3":    `unknown mode "3"; the modes are keep`,
		"":     "missing",
	} {
		mode := flags.Yield
		if err := mode.Set(text); err == nil || !strings.Contains(err.Error(), want) || mode != flags.Yield {
			t.Errorf("Set(%q): mode %v, error %v; want yield and %q", text, mode, err, want)
		}
	}
	if text, err := flags.Mode(9).MarshalText(); err == nil {
		t.Errorf("Mode(9) marshals as %q", text)
	}
}

func TestWithModeChangesOnlyTheSchedulingBits(t *testing.T) {
	for mode, want := range map[flags.Mode]flags.Bits{
		flags.Keep: 0x81, flags.Auto: 0x80, flags.Spin: 0x81, flags.Yield: 0x82, flags.Block: 0x84, flags.Adaptive: 0x84,
	} {
		if got := flags.Bits(0x81).WithMode(mode); got != want {
			t.Errorf("0x81 with %v = %#x, want %#x", mode, got, want)
		}
	}
	if got := flags.Bits(12).Mode(); got != flags.Block {
		t.Errorf("12, which is how cuCtxGetFlags reports block, reads as %v", got)
	}
}
