//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/cudactx/cudactx/internal/shim/shimtest"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// TestDeclarationsMatchTheHeader compiles one program with our types and with NVIDIA's.
// A signature that differs does not compile, and a value or a layout prints differently.
func TestDeclarationsMatchTheHeader(t *testing.T) {
	home := os.Getenv("CUDA_HOME")
	if home == "" {
		t.Skip("needs cuda.h below CUDA_HOME")
	}
	program := "#include <stddef.h>\n#include <stdio.h>\n#include <stdint.h>\n#include TYPES\n#include \"driver_calls.h\"\n" +
		"#define DECLARE(name, parameters) CUresult name parameters;\nALL_CALLS(DECLARE)\nint main(void) {\n"
	values := regexp.MustCompile(`\bCU(DA_ERROR)?_[A-Z_]*\b|CUDA_SUCCESS`).FindAllString(string(Must(os.ReadFile("native/driver/driver_types.h"))(t)), -1)
	for _, value := range append(values, "offsetof(CUlaunchConfig, gridDimZ)", "offsetof(CUlaunchConfig, hStream)", "sizeof(CUuuid)") {
		program += fmt.Sprintf("printf(\"%s %%ld\\n\", (long)%[1]s);\n", value)
	}
	source := Place(t, []byte(program+"}\n"), t.TempDir(), "values.c")
	output := func(args ...string) string {
		return string(Must(shimtest.Command(t, shimtest.Build(t, "values", append(args, "-I../native/driver", source)...)).Output())(t))
	}
	ours := output(`-DTYPES="driver_types.h"`)
	WantText(t, ours, "CU_STREAM_PER_THREAD 2", "CUDA_ERROR_NOT_READY 600")
	Equal(t, "values", ours, output("-DTYPES=<cuda.h>", "-D__CUDA_API_VERSION_INTERNAL", "-I"+home+"/include"))
}
