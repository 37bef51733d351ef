package oci

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

var nodeDevices = []flags.Device{
	{Ordinal: 0, Name: "NVIDIA H100", UUID: "GPU-a0a0a0a0-0000-0000-0000-000000000000", PCIAddress: "0000:3B:00.0"},
	{Ordinal: 1, Name: "NVIDIA H100", UUID: "MIG-b1b1b1b1-0000-0000-0000-000000000000", PCIAddress: "0000:3C:00.0"},
	{Ordinal: 2, Name: "Orin", UUID: "GPU-c2c2c2c2-0000-0000-0000-000000000000", Integrated: true},
}

func listNode() ([]flags.Device, error) { return nodeDevices, nil }

func TestSettings(t *testing.T) {
	block, spin := &shim.Modes{Fallback: flags.Block}, &shim.Modes{Fallback: flags.Spin}
	for _, c := range []struct {
		ofNode, ofJob string
		want          shim.Settings
	}{
		{"", "", shim.Settings{}},
		{"block", "", shim.Settings{Modes: block}},
		{"block", "blok", shim.Settings{Modes: block}},
		{"block,name:*=yield", "spin", shim.Settings{Modes: spin}},
		{"block", "CU_CTX_SCHED_SPIN", shim.Settings{Modes: spin, IgnoresSync: true}},
		{"block", "0=yield,all=spin", shim.Settings{Modes: spin, IgnoresSync: true}},
		{"block", "1=spin", shim.Settings{Modes: &shim.Modes{Fallback: flags.Block, Rules: []shim.Rule{{Ordinal: 1, Mode: flags.Spin}}}, IgnoresSync: true}},
		{nodeDevices[1].UUID + "=spin", "", shim.Settings{Modes: &shim.Modes{Rules: []shim.Rule{{UUID: nodeDevices[1].UUID, Mode: flags.Spin}}}}},
	} {
		// Without NodeDevices, since none of these may start the driver.
		o := Options{Policy: Must(flags.Parse(c.ofNode))(t), Queries: counters.QueriesSleep}
		c.want.Queries = counters.QueriesSleep
		got := Must(o.settings(Container{Env: []string{"CUDACTX_SYNC=" + c.ofJob}}))(t)
		Equal(t, fmt.Sprintf("%q and the job's %q", c.ofNode, c.ofJob), got.String(), c.want.String())
	}
}

// A container sees the node's devices in an order of its own, and must get what the policy would give there.
func TestModesAgreeWithThePolicyInAnyContainer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	selectors := []string{"0", "cuda:2", "1-2", "all", "name:*H100*", "name:none", "integrated", "GPU-a0", "3c:00.0", nodeDevices[2].UUID}
	modes := []string{"keep", "spin", "block", "adaptive"}
	for range 500 {
		text := []string{"", "yield;"}[random.IntN(2)]
		for range 1 + random.IntN(4) {
			text += selectors[random.IntN(len(selectors))] + []string{",", "=" + modes[random.IntN(len(modes))] + ";"}[random.IntN(2)]
		}
		policy := Must(flags.Parse(text + "1=auto"))(t)
		var seen []flags.Device
		for ordinal, i := range random.Perm(len(nodeDevices)) {
			seen = append(seen, nodeDevices[i])
			seen[ordinal].Ordinal = ordinal
		}
		resolved := Must(Options{NodeDevices: listNode}.Modes(policy))(t)
		for i, want := range Must(policy.Resolve(seen))(t) {
			got := resolved.Fallback
			for _, rule := range resolved.Rules {
				if rule.UUID == seen[i].UUID || (rule.UUID == "" && rule.Ordinal == i) {
					got = rule.Mode
				}
			}
			Equal(t, fmt.Sprintf("under %q, the mode of %v", policy, seen[i]), got, want.Mode)
		}
	}
}

func TestPoliciesThatAreHardToResolve(t *testing.T) {
	under := func(text string, list func() ([]flags.Device, error)) func(*bundle) {
		return func(b *bundle) { b.addVariable("CUDACTX_SYNC=" + text); b.options.NodeDevices = list }
	}
	var many strings.Builder
	for i := range shim.MaxRules + 1 {
		fmt.Fprintf(&many, "GPU-%08x-0000-0000-0000-000000000000=spin,", i)
	}
	asked := 0
	runTrials(t, map[string]trial{
		"a wide range":   {"edited", under("0-9223372036854775807=spin", nil)},
		"many rules":     {"edited", under(strings.Repeat("0-7=spin,", 1000), nil)},
		"many devices":   {"names more than", under(many.String(), nil)},
		"no such device": {"matches no device", under("GPU-ff=spin", listNode)},
		"no driver":      {"the node's GPUs: it hangs", under("integrated=spin", func() ([]flags.Device, error) { return nil, errors.New("it hangs") })},
		"two patterns":   {"edited", under("integrated=spin,name:*=block", func() ([]flags.Device, error) { asked++; return listNode() })},
	})
	Equal(t, "times that the driver was asked", asked, 1)
}
