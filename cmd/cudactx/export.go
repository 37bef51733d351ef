package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/cudactx/cudactx/internal/exporter"
)

const exportSummary = "Serves the metrics of \"cudactx ps\" at /metrics, with the core-seconds that each user and job\n" +
	"has saved since the exporter started. Run one on each node, as root, to see every job.\n" +
	"It only reads, stores nothing, and ends on SIGTERM or Ctrl-C."

// exportMetrics is the subcommand "export".
func exportMetrics(ctx context.Context, w world, args []string) exitCode {
	runtime.UnlockOSThread()
	address, interval := exporter.DefaultAddress, positiveDuration(exporter.DefaultInterval)
	set := flag.NewFlagSet("export", flag.ContinueOnError)
	set.Var(&address, "listen", "the `ADDRESS`: a port alone, which is on loopback; HOST:PORT; or :PORT for every interface")
	set.Var(&interval, "interval", "scan the processes once in this `DURATION`")
	fullCommand := set.Bool("full-command", false, fullCommandUsage)
	ignoreHidepid := set.Bool("ignore-hidepid", false, "name users, jobs and processes even if /proc is mounted with hidepid")
	if code, goOn := w.parse(set, args, "", exportSummary); !goOn {
		return code
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := address.Listen(ctx)
	if err == nil {
		fmt.Fprintf(w.stderr, "cudactx: serving http://%s/metrics\n", listener.Addr())
		err = exporter.Serve(ctx, listener, exporter.Options{
			Interval: time.Duration(interval), FullCommand: *fullCommand, IgnoreHidepid: *ignoreHidepid,
			OnFailure: func(err error) { printError(w.stderr, err) },
		})
	}
	if err != nil {
		printError(w.stderr, err)
		return exitFailed
	}
	return exitOK
}
