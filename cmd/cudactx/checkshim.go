package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/cudactx/cudactx/internal/bench"
)

// shimWaitCommand is the hidden subcommand as which check starts itself under the shim.
// Its argument is a device's ordinal.
const shimWaitCommand = "internal-shim-wait"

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
	if check.Wait.NotJoined {
		fmt.Fprintln(out, "\nUnder the shim: FAILED, it does not join this driver.")
		return
	}
	verdict := "ok, the driver calls the pause"
	if !check.Wait.Paused {
		verdict = "FAILED, the driver does not call the pause"
	}
	fmt.Fprintf(out, "\nUnder the shim: %s. On device %d its wait for a %v kernel took %.1f%% of a core and was %.0f µs late.\n",
		verdict, check.Wait.Ordinal, bench.ShimKernel, check.Wait.CPU, check.Wait.MedianLate)
}
