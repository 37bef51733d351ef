//go:build cudactx_nodriver || !((linux && !android && (amd64 || arm64)) || (windows && amd64))

package cuda_test

import (
	"fmt"
	"testing"

	"github.com/cudactx/cudactx/cuda"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestThisBuildHasNoDriver(t *testing.T) {
	t.Setenv("CUDACTX_LIBRARY", "")
	_, err := cuda.Load()
	WantError(t, err, cuda.ErrNoDriver)
	WantText(t, fmt.Sprint(err), "this build", "cudactx_nodriver")
}
