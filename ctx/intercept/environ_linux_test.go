package intercept_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/ctx/intercept"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestEnvironGivesAChildTheShimAndThePolicy(t *testing.T) {
	program := shimtest.BuildProgram(t, "flag_scenarios.c")
	t.Setenv("LD_LIBRARY_PATH", filepath.Dir(shimtest.BuildDriver(t)))
	t.Setenv("CUDACTX_CACHE", t.TempDir())
	machine := cudatest.Server(2) // this process sees the child's devices, without loading the test driver
	machine.Devices[0].UUID, machine.Devices[1].UUID = shimtest.UUIDs[0], shimtest.UUIDs[1]
	t.Cleanup(cudatest.New(machine).Install())

	for _, c := range []struct{ policy, sync, disable, want string }{
		{want: "4 shim 4 shim"},
		{policy: "block,1=spin", want: "4 shim 1 driver"},
		{policy: "block", sync: "0=spin", want: "1 driver 4 shim"},
		{policy: "block", disable: "1", want: "2 driver 2 driver"},
	} {
		t.Setenv("CUDACTX_SYNC", c.sync)
		t.Setenv("CUDACTX_DISABLE", c.disable)
		child := shimtest.Command(t, program, "resolver", "modes")
		child.Env = Must(intercept.Environ(Must(flags.Parse(c.policy))(t)))(t)
		Equal(t, c.policy+" under "+c.sync, strings.Join(strings.Fields(string(Must(child.CombinedOutput())(t))), " "), c.want)
	}
	Equal(t, "this process's own settings", os.Getenv("CUDACTX_SETTINGS"), "")

	t.Setenv("CUDACTX_DISABLE", "")
	t.Cleanup(cudatest.New(cudatest.Machine{}).Install())
	WantError(t, ErrorOf(intercept.Environ(Must(flags.Parse("0=spin"))(t))), cuda.ErrNoDevice)
}
