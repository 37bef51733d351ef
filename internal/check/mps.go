package check

import (
	"cmp"
	"io/fs"
	"os"
	"path"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
)

// Statuses is the manager's Status, with MPS filled in for an old driver. root is the root
// of the file system, or nil for a simulated machine, which has nothing to do with this one's daemon.
func Statuses(manager *cudactx.Manager, root fs.FS) ([]cudactx.Status, error) {
	statuses, err := manager.Status()
	if root != nil && mpsDaemonRuns(root, manager.Driver()) {
		for i := range statuses {
			statuses[i].MPS = true
		}
	}
	return statuses, err
}

// mpsDaemonRuns says whether an MPS daemon runs, if the driver is too old to say which devices go through MPS.
// It looks for the daemon's socket where the driver would, and does not open it.
func mpsDaemonRuns(root fs.FS, driver *cuda.Driver) bool {
	const firstToReportMPS cuda.Version = 12030
	if version, err := driver.Version(); err != nil || version >= firstToReportMPS {
		return false
	}
	dir := cmp.Or(os.Getenv("CUDA_MPS_PIPE_DIRECTORY"), "/tmp/nvidia-mps")
	_, err := fs.Stat(root, path.Join(".", dir, "control"))
	return err == nil
}
