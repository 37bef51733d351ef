package switcher

import (
	"fmt"
	"testing"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/livetest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestATrialSaysWhyAJobHasNothingToMeasure(t *testing.T) {
	f, _ := newFinder()
	sleeps, _ := livetest.Start(t, "driver shim page")
	Must(HoldForTrial(t.Context(), f, []live.PID{sleeps}))(t).Close()

	chose, _ := livetest.Start(t, "driver shim page program-chose")
	WantText(t, fmt.Sprint(ErrorOf(HoldForTrial(t.Context(), f, []live.PID{chose}))), "the program chose")
}
