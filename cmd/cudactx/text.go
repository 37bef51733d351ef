package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/cudactx/cudactx/internal/printable"
)

// plain escapes what a terminal would act on, in text from a user or a device.
func plain(text string) string { return printable.Text(text) }

// emit writes to standard output. Output that is lost is a failure, since a script
// would take what there is for the whole.
func (w world) emit(write func(out io.Writer)) error {
	out := bufio.NewWriter(w.stdout) // it keeps the first error
	write(out)
	if err := out.Flush(); err != nil {
		return fmt.Errorf("cannot write the output: %w", err)
	}
	return nil
}

func (w world) warn(warning string) { fmt.Fprintln(w.stderr, "cudactx: warning:", plain(warning)) }

func printError(out io.Writer, err error) {
	for i, line := range strings.Split(summarize(err), "\n") {
		if i == 0 && !strings.HasPrefix(line, "cudactx: ") {
			line = "cudactx: " + line
		}
		fmt.Fprintln(out, plain(line))
	}
}

func printHeader(out io.Writer, r *report) {
	if r.Simulated {
		fmt.Fprintln(out, simulatedLabel)
	}
	if r.Driver != nil {
		fmt.Fprintf(out, "Driver: %s (CUDA %s)\n", plain(r.Driver.Path), r.Driver.Version)
	}
	if policy := r.Policy.String(); policy != "" {
		fmt.Fprintln(out, "Policy:", plain(policy))
	}
}

func printWarnings(out io.Writer, r *report) {
	for _, warning := range r.Warnings {
		fmt.Fprintln(out, "\nWarning:", plain(warning))
	}
}

func printJSON(out io.Writer, r *report) {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(r) // every report can be encoded, and emit reports a failed write
}

// printTable prints rows after an empty line.
func printTable(out io.Writer, rows []string) {
	fmt.Fprintln(out)
	printRows(out, rows)
}

// printRows takes rows of tab-separated cells, and lines the cells up.
func printRows(out io.Writer, rows []string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(rows, "\n"))
	_ = table.Flush() // emit reports a failed write
}
