package cuda

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/cuda/internal/abi"
	"github.com/cudactx/cudactx/flags"
)

var constants = map[string]uint32{
	"CU_CTX_SCHED_AUTO":                            uint32(flags.Bits(0).WithMode(flags.Auto)),
	"CU_CTX_SCHED_SPIN":                            uint32(flags.Bits(0).WithMode(flags.Spin)),
	"CU_CTX_SCHED_YIELD":                           uint32(flags.Bits(0).WithMode(flags.Yield)),
	"CU_CTX_SCHED_BLOCKING_SYNC":                   uint32(flags.Bits(0).WithMode(flags.Block)),
	"CU_CTX_LMEM_RESIZE_TO_MAX":                    uint32(flags.LocalMemoryResizeToMax),
	"CU_CTX_COREDUMP_ENABLE":                       uint32(flags.CoreDump),
	"CU_CTX_USER_COREDUMP_ENABLE":                  uint32(flags.UserCoreDump),
	"CU_CTX_SYNC_MEMOPS":                           uint32(flags.SyncMemoryOps),
	"CU_DEVICE_ATTRIBUTE_INTEGRATED":               abi.AttributeIntegrated,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_MODE":             abi.AttributeComputeMode,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": abi.AttributeComputeMajor,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": abi.AttributeComputeMinor,
	"CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY":   abi.StreamAttributeSyncPolicy,
	"sizeof(CUstreamAttrValue)":                    uint32(8 * len(abi.Frame{}.Slots)),
	"CU_COMPUTEMODE_DEFAULT":                       uint32(ComputeDefault),
	"CU_COMPUTEMODE_PROHIBITED":                    uint32(ComputeProhibited),
	"CU_COMPUTEMODE_EXCLUSIVE_PROCESS":             uint32(ComputeExclusiveProcess),
	"CU_LIMIT_STACK_SIZE":                          uint32(LimitStackSize),
	"CU_LIMIT_PRINTF_FIFO_SIZE":                    uint32(LimitPrintfFIFOSize),
	"CU_LIMIT_MALLOC_HEAP_SIZE":                    uint32(LimitMallocHeapSize),
	"CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT":    uint32(LimitPendingLaunchCount),
	"CU_LIMIT_MAX_L2_FETCH_GRANULARITY":            uint32(LimitMaxL2FetchGranularity),
	"CU_LIMIT_PERSISTING_L2_CACHE_SIZE":            uint32(LimitPersistingL2CacheSize),
	"(size_t)CU_STREAM_LEGACY":                     uint32(StreamLegacy),
	"(size_t)CU_STREAM_PER_THREAD":                 uint32(StreamPerThread),
	"CU_STREAM_NON_BLOCKING":                       uint32(StreamNonBlocking),
	"CU_SYNC_POLICY_AUTO":                          uint32(SyncAuto),
	"CU_SYNC_POLICY_SPIN":                          uint32(SyncSpin),
	"CU_SYNC_POLICY_YIELD":                         uint32(SyncYield),
	"CU_SYNC_POLICY_BLOCKING_SYNC":                 uint32(SyncBlock),
	"CU_STREAM_CAPTURE_MODE_GLOBAL":                uint32(CaptureGlobal),
	"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL":          uint32(CaptureThreadLocal),
	"CU_STREAM_CAPTURE_MODE_RELAXED":               uint32(CaptureRelaxed),
	"CU_EVENT_BLOCKING_SYNC":                       uint32(EventBlockingSync),
	"CU_EVENT_DISABLE_TIMING":                      uint32(EventDisableTiming),
	"CUDA_ERROR_INVALID_VALUE":                     uint32(ErrorInvalidValue),
	"CUDA_ERROR_OUT_OF_MEMORY":                     uint32(ErrorOutOfMemory),
	"CUDA_ERROR_NOT_INITIALIZED":                   uint32(ErrorNotInitialized),
	"CUDA_ERROR_STUB_LIBRARY":                      uint32(ErrorStubLibrary),
	"CUDA_ERROR_DEVICE_UNAVAILABLE":                uint32(ErrorDeviceUnavailable),
	"CUDA_ERROR_NO_DEVICE":                         uint32(ErrorNoDevice),
	"CUDA_ERROR_INVALID_DEVICE":                    uint32(ErrorInvalidDevice),
	"CUDA_ERROR_INVALID_CONTEXT":                   uint32(ErrorInvalidContext),
	"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED":           uint32(ErrorPeerAccessUnsupported),
	"CUDA_ERROR_INVALID_HANDLE":                    uint32(ErrorInvalidHandle),
	"CUDA_ERROR_NOT_READY":                         uint32(ErrorNotReady),
	"CUDA_ERROR_ILLEGAL_ADDRESS":                   uint32(ErrorIllegalAddress),
	"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED":       uint32(ErrorPeerAccessAlreadyEnabled),
	"CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE":            uint32(ErrorPrimaryContextActive),
	"CUDA_ERROR_CONTEXT_IS_DESTROYED":              uint32(ErrorContextIsDestroyed),
	"CUDA_ERROR_NOT_SUPPORTED":                     uint32(ErrorNotSupported),
	"CUDA_ERROR_SYSTEM_NOT_READY":                  uint32(ErrorSystemNotReady),
	"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH":            uint32(ErrorSystemDriverMismatch),
	"CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE":    uint32(ErrorCompatNotSupported),
	"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED":        uint32(ErrorStreamCaptureUnsupported),
	"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED":        uint32(ErrorStreamCaptureInvalidated),
	"CUDA_ERROR_STREAM_CAPTURE_IMPLICIT":           uint32(ErrorStreamCaptureImplicit),
	"CUDA_ERROR_CAPTURED_EVENT":                    uint32(ErrorCapturedEvent),
	"CUDA_ERROR_UNKNOWN":                           uint32(ErrorUnknown),
}

// TestAgainstHeader has a C compiler hold our constants and signatures to cuda.h.
func TestAgainstHeader(t *testing.T) {
	include := filepath.Join(cmp.Or(os.Getenv("CUDA_HOME"), "/usr/local/cuda"), "include")
	if _, err := os.Stat(filepath.Join(include, "cuda.h")); err != nil {
		t.Skipf("needs cuda.h below CUDA_HOME: %v", err)
	}
	compiler, err := exec.LookPath(cmp.Or(os.Getenv("CC"), "gcc"))
	if err != nil {
		t.Skipf("needs a C compiler: %v", err)
	}

	var source strings.Builder
	source.WriteString("#include <cuda.h>\n#if CUDA_VERSION < 12090\n#error too old to compare\n#endif\n")
	assert := func(format string, args ...any) {
		fmt.Fprintf(&source, "_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	for name, value := range constants {
		assert("%s == %d", name, value)
	}
	for code, name := range names {
		assert("CUDA_ERROR_%s == %d", name, code)
	}
	for _, spec := range &abi.Table {
		assert("__builtin_types_compatible_p(__typeof__(%s), CUresult(%s))", spec.Name, spec.Params)
	}
	cmd := exec.CommandContext(t.Context(), compiler, "-fsyntax-only", "-I", include, "-xc", "-")
	cmd.Stdin = strings.NewReader(source.String())
	output, err := cmd.CombinedOutput()
	if strings.Contains(string(output), "too old to compare") {
		t.Skip("needs the cuda.h of CUDA 12.9 or later")
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
