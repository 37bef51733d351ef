package livetrial

import (
	"fmt"
	"slices"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/switcher"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Outcome is all that a trial has to say.
type Outcome struct {
	// Result is nil if the trial has no figure that can be trusted. The advice then says why.
	Result   *Result
	Advice   string
	Warnings []string
}

// Result is a part of the command's JSON. Do not rename or remove its fields.
type Result struct {
	PIDs []live.PID `json:"pids"`
	// Mode is the one that was compared with spin: block if any device has that, and else adaptive.
	Mode flags.Mode `json:"mode"`
	// QueriesTried says that the job loops around a query, and was tried with its queries sleeping.
	QueriesTried bool    `json:"queries_tried"`
	Pairs        int     `json:"pairs"`
	Seconds      float64 `json:"seconds"`
	// Speed is the speed of the slowest thread that matters, as a share of its speed under spin. The true
	// one lies between Low and High in 95% of trials.
	Speed      float64 `json:"speed_percent"`
	Low        float64 `json:"speed_low_percent"`
	High       float64 `json:"speed_high_percent"`
	CoresSaved float64 `json:"cores_saved"`
	// Turns is nil unless sleeping slows a loop of queries.
	Turns *Turns `json:"turns,omitempty"`
}

// Turns is how many queries a second the job makes in each way of waiting.
type Turns struct {
	Spinning float64 `json:"spinning_per_second"`
	Sleeping float64 `json:"sleeping_per_second"`
}

// record is what a trial has measured so far.
type record struct {
	job          switcher.TrialJob
	queriesTried bool
	pairs        []pair
}

// rates is what the job did in a second of one way of waiting.
type rates struct{ seconds, cores, queries float64 }

func ratesOf(pairs []pair, way int) (r rates) {
	for _, p := range pairs {
		r.seconds += p.periods[way].time.Seconds()
		r.cores += p.periods[way].cpu.Seconds()
		r.queries += float64(p.periods[way].queries)
	}
	return rates{r.seconds, r.cores / r.seconds, r.queries / r.seconds}
}

func (r *record) outcome() (o Outcome) {
	for _, err := range r.job.LeftOut {
		o.Warnings = append(o.Warnings, "The figures leave out "+err.Error())
	}
	pairs := slices.DeleteFunc(slices.Clone(r.pairs), func(p pair) bool { return p.onJobsCore })
	asleep, awake := ratesOf(pairs, sleeping), ratesOf(pairs, spinning)
	s, bounded := speedOf(pairs)
	const ownCores = 0.5 // that the trial needs for its polling
	switch {
	case 2*len(pairs) < len(r.pairs):
		o.Advice = noCoreAdvice
		return o
	case r.job.SharedQuota > 0 && awake.cores+ownCores > r.job.SharedQuota:
		o.Advice = noQuotaAdvice
		return o
	case !bounded:
		o.Advice = tooFewAdvice
		return o
	}

	// All of a job's few pauses can fall into one way's periods by chance. So a verdict must also hold without them.
	if steady := withoutPauses(pairs); len(steady) < len(pairs) {
		between, bounded := speedOf(steady)
		if !bounded {
			o.Advice = tooFewAdvice
			return o
		}
		s = speed{between.estimate, min(s.low, between.low), max(s.high, between.high)}
		o.Warnings = append(o.Warnings, fmt.Sprintf("The job paused in %d of the pairs, which widens the bounds. The speed is that between the pauses, "+
			"where the bounds are %.1f to %.1f.", len(pairs)-len(steady), 100*between.low, 100*between.high))
	}
	o.Result = &Result{
		PIDs: r.job.PIDs, Mode: r.mode(), QueriesTried: r.queriesTried, Pairs: len(pairs), Seconds: bench.Rounded(asleep.seconds + awake.seconds),
		Speed: bench.Rounded(100 * s.estimate), Low: bench.Rounded(100 * s.low), High: bench.Rounded(100 * s.high),
		CoresSaved: bench.Rounded(awake.cores - asleep.cores), Turns: r.turns(asleep, awake),
	}
	o.Advice = o.Result.advice()
	return o
}

func (r *record) mode() flags.Mode {
	if slices.ContainsFunc(r.job.Devices, func(d counters.Device) bool { return d.Mode == flags.Block }) {
		return flags.Block
	}
	return flags.Adaptive
}

func (r *record) turns(asleep, awake rates) *Turns {
	// Fewer queries than minTurns a second are no loop that the shim would have sleep, and a smaller fall may be chance.
	const minTurns, notableFall = 1000, 0.1
	maySleep := r.queriesTried || r.job.QueriesSleep
	if !maySleep || awake.queries < minTurns || asleep.queries > (1-notableFall)*awake.queries {
		return nil
	}
	return &Turns{Spinning: bench.Rounded(awake.queries), Sleeping: bench.Rounded(asleep.queries)}
}
