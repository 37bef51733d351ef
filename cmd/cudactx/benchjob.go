package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/internal/bench/livetrial"
	"github.com/cudactx/cudactx/internal/live"
)

type benchJobOptions struct {
	json   bool
	pids   []live.PID
	length time.Duration
}

func newBenchJobCommand(w world) *cobra.Command {
	var opts benchJobOptions
	cmd := &cobra.Command{
		Use:   "job --pid PID [flags]",
		Short: "Measure what sleeping costs a running job",
		Long:  `This measures what sleeping costs a job that is running under the shim, by switching it between its mode and "spin" many times.`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(opts.pids) == 0 {
				return syntaxErrorf("name a running job, as in: cudactx bench job --pid 4242")
			}
			return noProgram(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return w.runAndReport(cmd.Context(), benchName, reportOptions{json: opts.json}, opts.run, printTrial)
		},
	}
	addFlags(cmd,
		valueFlag{name: "pid", placeholder: "PID", usage: "Measure this process, or this launcher's workers.", parse: opts.addPIDs},
		// In 10 s, the bounds for a steady job come within about 1%.
		valueFlag{name: "for", placeholder: "DURATION", defaultValue: "10s", usage: "Measure for this long.", parse: storeDuration(&opts.length)},
	)
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func (opts *benchJobOptions) addPIDs(text string) error {
	pids, err := parsePIDs(text)
	opts.pids = append(opts.pids, pids...)
	return err
}

// run reports the periods that were completed, also if it is interrupted.
func (opts *benchJobOptions) run(ctx context.Context, in *invocation) error {
	began, length := time.Now(), opts.length
	in.progress("Watching the job")
	outcome, err := livetrial.Run(ctx, opts.pids, length, func(soFar *livetrial.Result) {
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
