package testbed

import (
	"fmt"
	"io"
	"math"
	"testing"
)

// recorder is a test that keeps its failures.
type recorder struct {
	testing.TB
	failures string
}

func (r *recorder) Errorf(format string, values ...any) { r.failures += fmt.Sprintf(format, values...) }

func TestAssertionsFailAtTheirLimitsAndPrintTheValues(t *testing.T) {
	for want, assert := range map[string]func(testing.TB){
		"n: got 1, want anything else": func(t testing.TB) { NotEqual(t, "n", 1, 2); NotEqual(t, "n", 1, 1) },
		"n: got 1, want at least 2":    func(t testing.TB) { AtLeast(t, "n", 2, 2); AtLeast(t, "n", 1, 2) },
		"n: got 3, want at most 2":     func(t testing.TB) { AtMost(t, "n", 2, 2); AtMost(t, "n", 3, 2) },
		"n: got NaN, want at most 2":   func(t testing.TB) { AtMost(t, "n", math.NaN(), 2) },
		"n: got 2, want more than 2":   func(t testing.TB) { Above(t, "n", 3, 2); Above(t, "n", 2, 2) },
		"n: got 2, want less than 2":   func(t testing.TB) { Below(t, "n", 1, 2); Below(t, "n", 2, 2) },
		"n: got 0, want from 1 to 2":   func(t testing.TB) { Between(t, "n", 1, 1, 2); Between(t, "n", 0, 1, 2) },
		"n: got 3, want from 1 to 2":   func(t testing.TB) { Between(t, "n", 2, 1, 2); Between(t, "n", 3, 1, 2) },
		"n: got [1], want [1 2]": func(t testing.TB) {
			EqualSlices(t, "n", []int{1}, []int{1})
			EqualSlices(t, "n", []int{1}, []int{1, 2})
		},
		"\"b\" should not be in:\nab":             func(t testing.TB) { WantTextIf(t, false, "ab", "c", "b") },
		"\"c\" is missing from:\nab":              func(t testing.TB) { WantTextIf(t, true, "ab", "c", "b") },
		"got error EOF, want one that is not EOF": func(t testing.TB) { WantOtherError(t, io.ErrClosedPipe, io.EOF); WantOtherError(t, io.EOF, io.EOF) },
		"n: got no error, want one":               func(t testing.TB) { WantFailure(t, "n", io.EOF); WantFailure(t, "n", nil) },
		"n: got error EOF, want none":             func(t testing.TB) { WantFailureIf(t, false, "n", nil); WantFailureIf(t, false, "n", io.EOF) },
	} {
		r := &recorder{TB: t}
		if assert(r); r.failures != want {
			t.Errorf("got %q, want %q", r.failures, want)
		}
	}
}
