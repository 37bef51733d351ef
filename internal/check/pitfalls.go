package check

import (
	"fmt"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

// Pitfall is a setting that wastes CPU, slows a program or stops it.
type Pitfall struct {
	// Ordinals is the devices that it concerns, and Text what it does.
	Ordinals []int
	Text     string
}

// Pitfalls returns each pitfall once, with the devices that have it. quota is this process's CPU quota, or 0 for none.
func Pitfalls(statuses []cudactx.Status, quota float64) (all []Pitfall) {
	warn := func(text string, applies func(cudactx.Status) bool) {
		var ordinals []int
		for _, s := range statuses {
			if s.Err == nil && applies(s) {
				ordinals = append(ordinals, s.Ordinal)
			}
		}
		if ordinals != nil {
			all = append(all, Pitfall{ordinals, text})
		}
	}
	auto := "auto will spin, so each thread that waits in the driver burns a core."
	if quota > 0 {
		auto += fmt.Sprintf(" The driver counts the host's cores, not this process's quota of %g CPUs.", quota)
		warn(fmt.Sprintf("each spinning thread takes a whole CPU of this process's quota of %g.", quota),
			func(s cudactx.Status) bool { return s.Actual == flags.Spin })
	}
	warn(auto+" Try block or adaptive.", func(s cudactx.Status) bool { return s.Actual == flags.Auto && !s.Integrated })
	warn("yield saves no CPU: a waiting thread still takes a whole core. Try block or adaptive.",
		func(s cudactx.Status) bool { return s.Actual == flags.Yield })
	warn("an integrated GPU can be much slower under block. Compare with \"block,integrated=spin\".",
		func(s cudactx.Status) bool { return s.Actual == flags.Block && s.Integrated })
	warn("the compute mode is exclusive, so a retain fails while another process uses the GPU.",
		func(s cudactx.Status) bool { return s.ComputeMode == cuda.ComputeExclusiveProcess && !s.MPS })
	warn("the compute mode is prohibited, so every retain fails.",
		func(s cudactx.Status) bool { return s.ComputeMode == cuda.ComputeProhibited })
	return all
}
