package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/oci"
	"github.com/cudactx/cudactx/internal/shim"
)

const (
	ociSummary = "Becomes a container runtime, such as runc, crun or nvidia-container-runtime, with its arguments\n" +
		"unchanged. If they start a container that has a GPU, it is first given a copy of the shim, and\n" +
		"the variable that preloads it. Where that cannot be done, the container starts untouched, and\n" +
		"the system log says why. So it does after a mistake in these flags, which is an error only\n" +
		"if the runtime has no arguments."
	ociOperands = "-- RUNTIME [ARG...]"
)

// systemLog is the socket of the system log, which tests replace.
var systemLog = "/dev/log"

// wrapRuntime is the subcommand "oci". It returns only if the runtime does not start.
func wrapRuntime(w world, args []string) exitCode {
	options := oci.Options{
		Off:         shim.Disabled(),
		NodeDevices: func() ([]flags.Device, error) { return launch.DevicesFromChild(context.Background()) },
	}
	set := flag.NewFlagSet("oci", flag.ContinueOnError)
	set.Func("sync", "the `POLICY` for every container, as for \"run\"; a container's own "+syncVariable+" beats it", syncFlag(&options.Policy))
	set.Var(&options.Queries, "queries", queriesUsage)

	own, runtime := args, []string(nil)
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		own, runtime = args[:dashes], args[dashes+1:]
	}
	set.SetOutput(io.Discard)
	mistake := set.Parse(own)
	if mistake == nil && (set.NArg() > 0 || len(runtime) == 0) {
		mistake = errors.New("name the runtime after --, as in: cudactx oci --sync adaptive -- /usr/bin/runc")
	}
	// An engine always gives the runtime arguments, and a slip here must not stop its containers.
	if mistake != nil && len(runtime) <= 1 {
		if errors.Is(mistake, flag.ErrHelp) {
			return w.emit(func(out io.Writer) { printHelp(out, set, ociOperands, ociSummary) })
		}
		return w.misuse(set, mistake)
	}
	if mistake != nil && !options.Off {
		oci.Log(systemLog, fmt.Sprintf("containers start untouched, since the flags of \"cudactx oci\" are wrong: %v", mistake))
		options.Off = true
	}

	if err := options.Prepare(runtime[1:]); err != nil {
		oci.Log(systemLog, err.Error())
	}
	return w.become(runtime, os.Environ())
}
