package bench

import (
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestRecommendationStatesTheTrade(t *testing.T) {
	results := func(late, cpu, rate float64) []Figures {
		return []Figures{
			{Way: "driver-spin", MedianLate: 10, CPU: 100, WaitsPerSecond: 1080},
			{Way: "driver-block", MedianLate: 410, CPU: 10, WaitsPerSecond: 1000},
			{Way: "cudactx-adaptive", MedianLate: late, CPU: cpu, WaitsPerSecond: rate},
			{Way: "driver-spin", MedianLate: 9999, CPU: 100, WaitsPerSecond: 1}, // an unfinished workload
		}
	}
	Equal(t, "text", Recommend(results(20, 12, 1072)),
		"Use mode adaptive and cudactx's waits: on average it returned 20 µs late for 12% of a core.\n"+
			"Against driver-spin it takes 88% of a core less, for under 1% less throughput and 10 µs more lateness.\n"+
			"Against driver-block it takes 2% of a core more, for 7% more throughput and 390 µs less lateness. "+
			"If that is not worth the CPU, use mode block and the driver's own waits.")
	WantText(t, Recommend(results(300, 70, 1020)), "Use mode spin and the driver's own waits",
		"Against driver-block it takes 90% of a core more, for 8% more throughput")
	WantText(t, Recommend(results(300, 12, 1020)), "use mode adaptive and cudactx's waits.")
	WantText(t, Recommend(results(9000, 12, 100)), "Use mode block and the driver's own waits")
	WantText(t, Recommend(results(300, 70, 2000)), "Use mode adaptive")
	WantNoText(t, Recommend(results(20, 10.5, 1072)), "not worth") // for a way that saves next to nothing
	Equal(t, "with one way", Recommend(results(1, 1, 1)[:1]), "")
}

func TestASetupIsRecommendedOnlyBeyondTheNoise(t *testing.T) {
	setup := func(wall, cpu float64) SetupTimes {
		return SetupTimes{Wall: Spread{wall, wall - 1, wall + 1}, CPU: Spread{cpu, cpu - 1, cpu + 1}}
	}
	for want, c := range map[string]struct {
		runs      int
		flag, run SetupTimes
	}{
		`adaptive.|"cudactx run" took 90% less CPU time and the same wall time within the noise|alone took 80% less CPU time and 30% more wall`: {3, setup(130, 20), setup(101, 10)},
		`if the CPU is worth more|90% less CPU time and 5% more wall time`:                                                                      {3, setup(130, 20), setup(105, 10)},
		`Leave the program as it is|the same CPU time within the noise`:                                                                         {3, setup(100, 99), setup(100, 98.5)},
		`Set the driver's blocking flag`:         {3, setup(100, 5), setup(100, 10)},
		`blocking flag|if the CPU is worth more`: {3, setup(160, 5), setup(100, 100)},
		`It takes 3 runs`:                        {2, setup(130, 20), setup(101, 10)},
	} {
		p := &Comparison{Runs: c.runs, Intercepted: true, Setups: []SetupTimes{setup(100, 100), c.flag, c.run}}
		WantText(t, p.Recommend(), strings.Split(want, "|")...)
	}
	flagOnly := &Comparison{Runs: 3, Setups: []SetupTimes{setup(100, 100), setup(100, 20), setup(100, 20)}}
	WantText(t, flagOnly.Recommend(), `Use "cudactx run"`, "the saving comes from the driver's flag")
}
