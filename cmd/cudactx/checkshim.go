package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/cudactx/cudactx/internal/bench"
)

// shimWaitCommand is the hidden subcommand as which check starts itself under the shim.
// Its argument is a device's ordinal.
const shimWaitCommand = "internal-shim-wait"

// checkShim runs once the devices have passed and been released, since a GPU in exclusive mode
// takes only one process. soFar is how long that took.
func (c *checkCommand) checkShim(ctx context.Context, r *report, soFar time.Duration) (err error) {
	// The new process starts the driver and a device again. With this much more time, running
	// out of it means a hang, and not a --timeout that is too short.
	const margin = 5 * time.Second
	end, _ := ctx.Deadline()
	switch {
	case c.noShim:
		r.Shim = &bench.ShimCheck{Skipped: "--no-shim was given"}
	case r.Simulated:
		r.Shim = &bench.ShimCheck{Skipped: "the simulator is no library that the shim could stand in for"}
	case time.Until(end) < soFar+margin:
		r.Shim = &bench.ShimCheck{Skipped: "--timeout left too little time"}
	default:
		r.Shim, err = bench.CheckShim(ctx, shimWaitCommand, strconv.Itoa(r.Devices[0].Ordinal))
	}
	return err
}

func waitUnderShim(ctx context.Context, w world, args []string) exitCode {
	ordinal, err := strconv.Atoi(strings.Join(args, " "))
	if err != nil {
		printError(w.stderr, err)
		return exitUsage
	}
	check, err := bench.WaitUnderShim(ctx, ordinal)
	if err != nil {
		printError(w.stderr, err)
		return exitFailed
	}
	return w.emit(func(out io.Writer) { _ = json.NewEncoder(out).Encode(check) }) // emit reports a failed write
}

func printShimCheck(out io.Writer, check *bench.ShimCheck) {
	if check == nil {
		return
	}
	if check.Wait == nil {
		fmt.Fprintf(out, "\nUnder the shim: not tried, since %s.\n", plain(strings.Join(strings.Fields(check.Skipped), " ")))
		return
	}
	verdict := "ok, the driver calls the pause"
	if !check.Wait.Paused {
		verdict = "FAILED, the driver does not call the pause"
	}
	fmt.Fprintf(out, "\nUnder the shim: %s. On device %d its wait for a %v kernel took %.1f%% of a core and was %.0f µs late.\n",
		verdict, check.Wait.Ordinal, bench.ShimKernel, check.Wait.CPU, check.Wait.MedianLate)
}
