//go:build !cudactx_nodriver && ((linux && !android && (amd64 || arm64)) || (windows && amd64))

package cudactx_test

// The manager on a C library, through the real loading and calling path.

import (
	"os"
	"testing"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestOnACLibrary(t *testing.T) {
	for _, variant := range []Variant{Good, Old} {
		t.Run(string(variant), func(t *testing.T) {
			WithLibrary(t, variant, func() {
				t.Setenv("FAKE_CUINIT", "803")
				WantError(t, cudactx.SetSyncMode(flags.Block), cuda.ErrDriverBroken)
				Check(t, os.Unsetenv("FAKE_CUINIT"))
				t.Setenv("CUDA_VISIBLE_DEVICES", "0")
				Check(t, cudactx.SetSyncMode(flags.Block))

				m := Must(cudactx.Open(t.Context(), cudactx.WithLibrary("beaten by the environment")))(t)
				gpus := Must(m.RetainAll(t.Context()))(t)
				Equal(t, "devices", len(gpus), 1)
				Equal(t, "mode", Must(m.Status())(t)[0].Actual, flags.Block)
				stream := Must(m.Driver().StreamCreate(cuda.StreamNonBlocking))(t)
				Check(t, gpus[0].WaitStream(t.Context(), stream))
				Check(t, gpus[0].Do(m.Driver().CtxSynchronize))
				Check(t, gpus[0].Synchronize(t.Context()))
				Check(t, m.Close())

				_, err := cudactx.Open(t.Context(), cudactx.WithLibrary("absent"), cudactx.WithoutEnvironment())
				WantError(t, err, cuda.ErrNoDriver)
			})
		})
	}
}
