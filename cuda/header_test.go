package cuda

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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
	"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":     abi.AttributeMultiprocessors,
	"CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID":             abi.AttributeHostNUMANode,
	"CU_DEVICE_ATTRIBUTE_MPS_ENABLED":              abi.AttributeMPS,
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
	"CUDA_ERROR_DEINITIALIZED":                     uint32(errorDeinitialized),
	"CUDA_ERROR_ECC_UNCORRECTABLE":                 uint32(errorECCUncorrectable),
	"CUDA_ERROR_NVLINK_UNCORRECTABLE":              uint32(errorNVLinkUncorrectable),
	"CUDA_ERROR_CONTAINED":                         uint32(errorContained),
	"CUDA_ERROR_JIT_COMPILER_NOT_FOUND":            uint32(errorNoJITCompiler),
	"CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND":    uint32(errorSymbolNotFound),
	"CUDA_ERROR_SHARED_OBJECT_INIT_FAILED":         uint32(errorLibraryInitFailed),
	"CUDA_ERROR_OPERATING_SYSTEM":                  uint32(errorOperatingSystem),
	"CUDA_ERROR_LAUNCH_FAILED":                     uint32(errorLaunchFailed),
	"CUDA_ERROR_MPS_CONNECTION_FAILED":             uint32(errorMPSConnectionFailed),
	"CUDA_ERROR_UNKNOWN":                           uint32(ErrorUnknown),
}

// calledByName is what the library calls through Driver.Func, since a typed call
// for GPU memory would be public.
var calledByName = []abi.Spec{
	{Name: "cuMemAlloc_v2", Params: "CUdeviceptr*, size_t"},
	{Name: "cuMemGetInfo_v2", Params: "size_t*, size_t*"},
	{Name: "cuPointerGetAttribute", Params: "void*, CUpointer_attribute, CUdeviceptr"},
}

// readHeader returns the directory, the text and the version of cuda.h.
func readHeader(t *testing.T) (include, text string, version Version) {
	include = filepath.Join(cmp.Or(os.Getenv("CUDA_HOME"), "/usr/local/cuda"), "include")
	content, err := os.ReadFile(filepath.Join(include, "cuda.h"))
	if err != nil {
		t.Skipf("needs cuda.h below CUDA_HOME: %v", err)
	}
	_, definition, _ := strings.Cut(string(content), "#define CUDA_VERSION ")
	if _, err := fmt.Sscan(definition, &version); err != nil || version < 12090 {
		t.Skip("needs the cuda.h of CUDA 12.9 or later")
	}
	return include, string(content), version
}

// lastHeaderWithout holds, for each recent code, the newest cuda.h that may lack it.
var lastHeaderWithout = map[Result]Version{
	errorNeedsNewerDriver: 13010, errorStreamDetached: 13000, 918: 13020, 47: 13030, 227: 13030, errorFabricNotReady: 13030,
}

// TestCodesAgainstHeader checks both ways: every code in cuda.h has its name
// here, and every name here is in cuda.h.
func TestCodesAgainstHeader(t *testing.T) {
	_, text, version := readHeader(t)
	_, text, _ = strings.Cut(text, "typedef enum cudaError_enum")
	text, _, _ = strings.Cut(text, "} CUresult;")
	onlyOurs := maps.Clone(names)
	for _, entry := range regexp.MustCompile(`(?s)(.*?)CUDA_ERROR_(\w+) += (\d+)`).FindAllStringSubmatch(text, -1) {
		number, _ := strconv.Atoi(entry[3]) // the pattern admits only digits
		code, comment := Result(number), entry[1]
		if names[code] != entry[2] {
			t.Errorf("code %d is %s in cuda.h, and %q here", code, entry[2], names[code])
		}
		if relaunch := strings.Contains(comment, "relaunched") || strings.Contains(comment, "cannot be used"); relaunch != code.Is(ErrRestartNeeded) {
			t.Errorf("%v: cuda.h asks for a new process: %t; here: %t", code, relaunch, !relaunch)
		}
		delete(onlyOurs, code)
	}
	maps.DeleteFunc(onlyOurs, func(code Result, _ string) bool { return version <= lastHeaderWithout[code] })
	if len(onlyOurs) > 0 {
		t.Errorf("cuda.h lacks %q", slices.Sorted(maps.Values(onlyOurs)))
	}
}

// TestAgainstHeader has a C compiler hold our constants and signatures to cuda.h.
func TestAgainstHeader(t *testing.T) {
	include, _, _ := readHeader(t)
	compiler, err := exec.LookPath(cmp.Or(os.Getenv("CC"), "gcc"))
	if err != nil {
		t.Skipf("needs a C compiler: %v", err)
	}

	var source strings.Builder
	source.WriteString("#include <cuda.h>\n")
	assert := func(format string, args ...any) {
		fmt.Fprintf(&source, "_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	for name, value := range constants {
		assert("%s == %d", name, value)
	}
	for _, spec := range append(calledByName, abi.Table[:]...) {
		assert("__builtin_types_compatible_p(__typeof__(%s), CUresult(%s))", spec.Name, spec.Params)
	}
	cmd := exec.CommandContext(t.Context(), compiler, "-fsyntax-only", "-I", include, "-xc", "-")
	cmd.Stdin = strings.NewReader(source.String())
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
