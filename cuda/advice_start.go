package cuda

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cudactx/cudactx/cuda/internal/loader"
)

// startHints holds the codes that have other causes in cuInit than elsewhere.
var startHints = map[Result]string{
	ErrorOutOfMemory: "the driver could not reserve address space; lift the limit on it (ulimit -v, systemd's LimitAS, " +
		"a scheduler's virtual memory limit), and under AddressSanitizer set ASAN_OPTIONS=protect_shadow_gap=0",
	ErrorNotInitialized: "in a child of fork whose parent used CUDA, start a new program instead; otherwise, with NVIDIA's " +
		"open kernel module, load nvidia_uvm with uvm_disable_hmm=1, or use the proprietary module",
	ErrorInvalidDevice: "CUDA_VISIBLE_DEVICES probably names a device twice",
	errorOperatingSystem: "a system call was refused; let the sandbox (seccomp, AppArmor, systemd's SystemCallFilter and " +
		"RestrictAddressFamilies) allow memfd_create, Unix sockets, /proc and /dev/nvidia*; strace -f shows which call",
	ErrorUnknown: "the driver cannot reach the GPU; check that the nvidia_uvm module is loaded, " +
		"that /dev/nvidia* is accessible, and the kernel log for Xid messages; " + suspendAdvice,
}

// inspectHost knows nothing for the simulator, which does not run on this machine's driver.
func inspectHost(library string) loader.Host {
	if !filepath.IsAbs(library) {
		return loader.Host{}
	}
	return loader.Inspect(library)
}

// startAdvice explains a failure of cuInit, and ends with the facts that bear on it.
func startAdvice(code Result, library string, host loader.Host) string {
	advice, isFile := cmp.Or(startHints[code], codeAdvice(code), "see nvidia-smi and the kernel log"), filepath.IsAbs(library)
	mismatch := code == ErrorSystemDriverMismatch || code == ErrorCompatNotSupported
	switch {
	case host.NoModule && (code == ErrorNoDevice || code == ErrorUnknown):
		advice = "no GPU is visible, and NVIDIA's kernel module is not loaded; if this machine has a GPU, run modprobe nvidia_uvm " +
			"(after a kernel upgrade the modules need building again, and under Secure Boot signing), or start later in the boot"
	case mismatch && host.OtherDriver != "":
		advice = fmt.Sprintf("the loaded library does not fit this machine, and hides another; set CUDACTX_LIBRARY to %q", host.OtherDriver)
	case mismatch && strings.Contains(library, "/compat/"):
		advice = "a forward-compatibility library hides the host's driver; remove the cuda-compat package, " +
			"or take its directory out of LD_LIBRARY_PATH and /etc/ld.so.conf.d and run ldconfig"
	case isFile && (code == errorSymbolNotFound || code == errorLibraryInitFailed):
		advice = "the driver could not load a library that it needs; " + besideAdvice(library)
	}

	var facts []string
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && (code == ErrorNoDevice || code == ErrorInvalidDevice) {
		facts = append(facts, fmt.Sprintf("CUDA_VISIBLE_DEVICES is %q", visible))
	}
	if isFile {
		facts = append(facts, fmt.Sprintf("the loaded library is %q", library))
	}
	if mismatch && host.ModuleVersion != "" {
		facts = append(facts, fmt.Sprintf("the kernel module is %q", host.ModuleVersion))
	}
	if facts != nil {
		advice += " (" + strings.Join(facts, "; ") + ")"
	}
	return advice
}
