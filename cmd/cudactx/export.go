package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/internal/exporter"
)

type exportOptions struct {
	exporter.Options
	address exporter.Address
}

func newExportCommand(w world) *cobra.Command {
	var opts exportOptions
	cmd := &cobra.Command{
		Use:   "export [flags]",
		Short: "Serve the node's jobs and savings to Prometheus",
		Long: `This serves the metrics of "ps" at "/metrics", with the core-seconds that each user and job has saved since it started. ` +
			`Run one on each node, as root, to see every job. It only reads, stores nothing, and has no TLS or password.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return runExport(cmd.Context(), w, opts) },
	}
	addFlags(cmd,
		valueFlag{name: "listen", placeholder: "ADDRESS", defaultValue: string(exporter.DefaultAddress), parse: opts.address.Set,
			usage: `Listen on "PORT" (on loopback), "HOST:PORT", or ":PORT" (on every interface).`},
		valueFlag{name: "interval", placeholder: "DURATION", defaultValue: exporter.DefaultInterval.String(), parse: storeDuration(&opts.Interval),
			usage: "Scan the processes this often."},
	)
	cmd.Flags().BoolVar(&opts.FullCommand, "full-command", false, fullCommandUsage)
	cmd.Flags().BoolVar(&opts.IgnoreHidepid, "ignore-hidepid", false, `Name users, jobs and processes even if "/proc" is mounted with "hidepid".`)
	return cmd
}

// runExport serves until Ctrl-C or SIGTERM.
func runExport(ctx context.Context, w world, opts exportOptions) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	listener, err := opts.address.Listen(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(w.stderr, "cudactx: serving http://%s/metrics\n", listener.Addr())
	opts.OnFailure = func(err error) { printError(w.stderr, err) }
	return exporter.Serve(ctx, listener, opts.Options)
}
