package live

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestATrialSaysWhyAJobHasNothingToMeasure(t *testing.T) {
	descriptor, p := makePage(t, true)
	t.Cleanup(func() { Check(t, unix.Close(descriptor)) })
	self := PID(os.Getpid())
	j := &job{pid: self, stat: Must(self.stat())(t), page: &page{Page: p}}
	Check(t, j.whyNoTrial())

	p.Devices[0].Mode, p.Details[0].Traits = 0, counters.ProgramChose
	WantText(t, j.whyNoTrial().Error(), "the program chose")
}
