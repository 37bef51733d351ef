package main

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"strings"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
)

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

// statuses is the manager's Status, with MPS filled in for an old driver.
func (in *invocation) statuses(manager *cudactx.Manager) ([]cudactx.Status, error) {
	statuses, err := manager.Status()
	if !in.report.Simulated && mpsDaemonRuns(in.root, manager.Driver()) {
		for i := range statuses {
			statuses[i].MPS = true
		}
	}
	return statuses, err
}

// mpsDaemonRuns is for drivers too old to say which devices go through MPS. It
// looks for the daemon's socket where the driver would, and does not open it.
func mpsDaemonRuns(root fs.FS, driver *cuda.Driver) bool {
	const firstToTell cuda.Version = 12030
	if version, err := driver.Version(); err != nil || version >= firstToTell {
		return false
	}
	dir := cmp.Or(os.Getenv("CUDA_MPS_PIPE_DIRECTORY"), "/tmp/nvidia-mps")
	_, err := fs.Stat(root, path.Join(".", dir, "control"))
	return err == nil
}
