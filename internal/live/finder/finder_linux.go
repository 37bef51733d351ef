package finder

import (
	"sync"

	"github.com/cudactx/cudactx/internal/live/procfs"
)

// Finder finds the CUDA processes of one machine. It is safe for concurrent use.
type Finder struct {
	*procfs.FS
	// overdue is shared by all its inspectors, or each sample of "ps --watch" would leave another thread behind.
	overdue *overdueReads
}

// New returns a finder that reads from a file system.
func New(fs *procfs.FS) *Finder { return &Finder{fs, newOverdueReads()} }

// Host returns the finder of the real machine. It is the same one each time.
func Host() *Finder { return host() }

var host = sync.OnceValue(func() *Finder { return New(procfs.New("/", procfs.SystemClock{})) })
