package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/internal/bench"
)

// shimWaitCommand is the hidden subcommand as which check starts itself under the shim.
const shimWaitCommand = "internal-shim-wait"

func newShimWaitCommand(w world) *cobra.Command {
	return &cobra.Command{
		Use:   shimWaitCommand + " ORDINAL",
		Short: "Wait for kernels on one device, as a child of check",
		RunE: func(cmd *cobra.Command, args []string) error {
			ordinal, err := strconv.Atoi(strings.Join(args, " "))
			if err != nil {
				return syntaxError{err}
			}
			return runShimWait(cmd.Context(), w, ordinal)
		},
	}
}

func runShimWait(ctx context.Context, w world, ordinal int) error {
	check, err := bench.WaitUnderShim(ctx, ordinal)
	if err != nil {
		return exitError{err, exitFailed}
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
