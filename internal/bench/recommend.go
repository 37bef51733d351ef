package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// worthwhileCPU is the share of the recommended way's CPU below which another is worth offering.
const worthwhileCPU = 0.9

// average is a way's mean over the workloads.
type average struct {
	way       Method
	late, cpu float64
	// logRate is the mean logarithm of the waits per second, so that in a comparison
	// of throughput short kernels count no more than long ones.
	logRate float64
}

// Recommend picks the way with the least CPU among the prompt ones: those in the
// first quarter of the range from the fastest to the slowest. A way with less CPU and
// more throughput beats that. It states the trade against the fastest way and against
// a cheaper one. With fewer than two ways there is nothing to choose from, and it returns "".
func Recommend(results []Figures) string {
	all := averages(results)
	if len(all) < 2 {
		return ""
	}
	slices.SortStableFunc(all, func(a, b average) int { return cmp.Compare(a.late, b.late) })
	fastest, slowest := all[0], all[len(all)-1]
	best := fastest
	for _, a := range all {
		if a.late <= fastest.late+(slowest.late-fastest.late)/4 && a.cpu < best.cpu {
			best = a
		}
	}
	for _, a := range all {
		if a.cpu < best.cpu && a.logRate > best.logRate {
			best = a
		}
	}
	text := fmt.Sprintf("Use %s: on average it returned %.0f µs late for %.0f%% of a core.", howToUse(best.way), best.late, best.cpu)
	if best != fastest {
		text += "\n" + trade(best, fastest)
	}
	if cheaper := cheaperThan(best, all); cheaper.cpu < worthwhileCPU*best.cpu {
		text += "\n" + trade(best, cheaper) + " If that is not worth the CPU, use " + howToUse(cheaper.way) + "."
	}
	return text
}

// cheaperThan returns the promptest way with at most half of best's CPU, or else
// the cheapest of all, which may be best itself. all is in order of lateness.
func cheaperThan(best average, all []average) average {
	cheapest := best
	for _, a := range all {
		if a.cpu < cheapest.cpu {
			if cheapest = a; a.cpu <= best.cpu/2 {
				break
			}
		}
	}
	return cheapest
}

func howToUse(way Method) string {
	if way.InDriver {
		return fmt.Sprintf("mode %s and the driver's own waits", way.Mode)
	}
	return fmt.Sprintf("mode %s and cudactx's waits", way.Mode)
}

// trade says what choosing a way over another costs and gains.
func trade(chosen, other average) string {
	return fmt.Sprintf("Against %s it takes %s, for %s throughput and %s lateness.", other.way,
		moreOrLess(chosen.cpu-other.cpu, "% of a core"),
		moreOrLess(100*math.Expm1(chosen.logRate-other.logRate), "%"),
		moreOrLess(chosen.late-other.late, " µs"))
}

func moreOrLess(difference float64, unit string) string {
	direction := "more"
	if difference < 0 {
		direction = "less"
	}
	if math.Abs(difference) < 1 {
		return "under 1" + unit + " " + direction
	}
	return fmt.Sprintf("%.0f%s %s", math.Abs(difference), unit, direction)
}

// averages skips a workload that an interruption left with fewer ways than the first.
func averages(results []Figures) (all []average) {
	groups := byWorkload(results)
	if len(groups) == 0 {
		return nil
	}
	ways := len(groups[0])
	groups = slices.DeleteFunc(groups, func(group []Figures) bool { return len(group) != ways })
	all = make([]average, ways)
	for _, group := range groups {
		for i, r := range group {
			all[i].way, _ = MethodNamed(r.Way)
			all[i].late += r.MedianLate / float64(len(groups))
			all[i].logRate += math.Log(r.WaitsPerSecond) / float64(len(groups))
			all[i].cpu += r.CPU / float64(len(groups))
		}
	}
	return all
}

// byWorkload splits results where the ways start over.
func byWorkload(results []Figures) (groups [][]Figures) {
	for _, r := range results {
		if r.Way == results[0].Way {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}
