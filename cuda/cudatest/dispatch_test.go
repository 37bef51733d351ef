package cudatest

import (
	"strings"
	"testing"

	"github.com/cudactx/cudactx/cuda/internal/abi"
)

// The simulator refuses a call with the wrong number of arguments, so this ties
// package cuda's calls to the signatures that are checked against cuda.h.
func TestEveryBoundFunctionIsSimulated(t *testing.T) {
	for _, spec := range &abi.Table {
		want := strings.Count(spec.Params, ",") + 1
		if spec.Params == "void" {
			want = 0
		}
		if f, ok := functions()[spec.Name]; !ok || len(f.args) != want {
			t.Errorf("%s: simulated %v, with %d arguments; want %d", spec.Name, ok, len(f.args), want)
		}
	}
}
