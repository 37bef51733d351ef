package main

import (
	"cmp"
	"context"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/check"
	"github.com/cudactx/cudactx/internal/launch"
)

// devicesFromChild returns a function that lists the devices by starting this executable again,
// as the hidden command below, so that this process never starts the driver.
func devicesFromChild(ctx context.Context) func() ([]flags.Device, error) {
	return func() ([]flags.Device, error) { return launch.DevicesFromChild(ctx) }
}

func newDevicesCommand(w world) *cobra.Command {
	return &cobra.Command{
		Use:   launch.DevicesCommand,
		Short: "List the devices, as a child of another command",
		Args:  noArguments,
		RunE:  func(cmd *cobra.Command, _ []string) error { return launch.AnswerDevices(cmd.Context(), w.stdout) },
	}
}

// findDevices returns the ordinals that --device picks, of which there must be some.
func findDevices(manager *cudactx.Manager, selector string) ([]int, error) {
	ordinals, err := manager.Find(selector)
	if err != nil || len(ordinals) > 0 {
		return ordinals, err
	}
	// Find has accepted the selector, and without statuses there is only less to say.
	parsed, _ := flags.ParseSelector(selector)
	rule, _ := flags.Policy{}.WithRule(parsed, flags.Keep)
	statuses, _ := manager.Status()
	advice := cmp.Or(strings.Join(rule.Warnings(launch.Selectable(statuses)), "; "), `"cudactx info" lists them`)
	return nil, usageErrorf("--device %q picks no device; %s", selector, advice)
}

func (in *invocation) statuses(manager *cudactx.Manager) ([]cudactx.Status, error) {
	return check.Statuses(manager, in.machineRoot())
}

// machineRoot returns the files of the machine that has the GPUs, of which a simulated one has none.
func (in *invocation) machineRoot() fs.FS {
	if in.report.Simulated {
		return nil
	}
	return in.root
}
