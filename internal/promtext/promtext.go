// Package promtext writes Prometheus's text format, without timestamps, as node_exporter wants
// its text files. The writers that it is given must keep any error for their owners.
package promtext

import (
	"fmt"
	"io"
	"strings"
)

// Labels is some labels in their written form. Adding two values joins them.
type Labels string

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Label returns a single label. Its value must be valid UTF-8.
func Label(name, value string) Labels {
	return Labels("," + name + `="` + escaper.Replace(value) + `"`)
}

// Declare begins a metric. One whose name ends in _total is a counter, and any other a gauge.
func Declare(out io.Writer, name, help string) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

// Series writes a line of the metric that was declared last. It must have a label.
func Series(out io.Writer, name string, labels Labels, value float64) {
	fmt.Fprintf(out, "%s{%s} %g\n", name, labels[len(","):], value)
}

// Single writes a whole metric that has no labels.
func Single(out io.Writer, name, help string, value float64) {
	Declare(out, name, help)
	fmt.Fprintf(out, "%s %g\n", name, value)
}

// Flag writes a whole metric that is 1 or 0.
func Flag(out io.Writer, name, help string, isSet bool) {
	value := 0.0
	if isSet {
		value = 1
	}
	Single(out, name, help, value)
}
