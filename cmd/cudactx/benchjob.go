package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/cudactx/cudactx/internal/bench/livetrial"
)

// benchJob is "bench --pid". It reports the periods that were completed.
func (c *benchCommand) benchJob(ctx context.Context, in *invocation) error {
	began, length := time.Now(), time.Duration(c.length)
	in.progress("Watching the job")
	outcome, err := livetrial.Run(ctx, c.pids, length, func(soFar *livetrial.Result) {
		in.progress(fmt.Sprintf("[%v/%v] %s", min(time.Since(began), length).Round(time.Second), length, speedText(soFar)))
	})
	in.progress("")
	if outcome.Result != nil || err == nil || ctx.Err() != nil {
		in.report.Trial, in.report.Recommendation, in.report.Warnings = outcome.Result, outcome.Advice, outcome.Warnings
	}
	return err
}

func speedText(r *livetrial.Result) string {
	return fmt.Sprintf("%.1f%% (95%% bounds: %.1f to %.1f)", r.Speed, r.Low, r.High)
}

func printTrial(out io.Writer, r *report) {
	if trial := r.Trial; trial != nil {
		tried := trial.Mode.String()
		if trial.QueriesTried {
			tried += " with queries that sleep"
		}
		rows := []string{
			"Processes:\t" + pidsText(trial.PIDs),
			fmt.Sprintf("Tried:\t%s against spin, in %d pairs of periods over %.1f s", tried, trial.Pairs, trial.Seconds),
			"Speed:\t" + speedText(trial),
			fmt.Sprintf("Cores saved:\t%.2f", trial.CoresSaved),
		}
		if turns := trial.Turns; turns != nil {
			rows = append(rows, fmt.Sprintf("Loop of queries:\t%.0f turns a second, against %.0f under spin", turns.Sleeping, turns.Spinning))
		}
		printRows(out, rows)
		fmt.Fprintln(out)
	}
	if r.Recommendation != "" {
		fmt.Fprintln(out, r.Recommendation)
	}
	printWarnings(out, r)
}
