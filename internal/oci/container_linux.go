package oci

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Container is the part of a container's description that decides on its [Edit].
type Container struct {
	Env    []string
	Mounts []Mount
	// Devices has the path of each device node, and the name of each device that is asked for through
	// the Container Device Interface (CDI), such as nvidia.com/gpu=0.
	Devices     []string
	Annotations map[string]string
	// Hooks has the arguments of each hook that runs before the container starts.
	Hooks [][]string
	// InUserNamespace says that the runtime makes the mounts in a user namespace.
	InUserNamespace bool

	// root is this process's name for the container's root user. It is nil if that is not known.
	root *owner
}

type owner struct{ uid, gid int }

// Mount is an entry of "mounts" in config.json.
type Mount struct {
	Destination string   `json:"destination"`
	Type        string   `json:"type"`
	Source      string   `json:"source"`
	Options     []string `json:"options"`
}

// target is the destination in its plainest spelling.
func (m Mount) target() string { return path.Join("/", m.Destination) }

func (m Mount) isBind() bool {
	return m.Type == "bind" || slices.Contains(m.Options, "bind") || slices.Contains(m.Options, "rbind")
}

// lookup returns a variable's last value, as runtimes do.
func (c Container) lookup(name string) (value string, isSet bool) {
	for _, entry := range slices.Backward(c.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

func (c Container) getenv(name string) string {
	value, _ := c.lookup(name)
	return value
}

var (
	// gpuPath matches the device nodes of a GPU, on Jetson and WSL too, and the mounts by which
	// Kubernetes' device plugin can ask NVIDIA's runtime for one.
	gpuPath = regexp.MustCompile(`^/dev/(nvidiactl|nvidia[0-9]+|nvhost-gpu|nvgpu/.+|dxg)$|^(/var)?/run/nvidia-container-devices/.`)
	// gpuByCDI matches NVIDIA's kinds, such as k8s.device-plugin.nvidia.com/gpu, in a list of CDI names.
	gpuByCDI = regexp.MustCompile(`(^|[,.])nvidia\.com/(gpu|mig|claim|device)=`)
)

// hasGPU reports whether the container has one, or asks a later runtime or hook for one.
func (c Container) hasGPU() bool {
	for _, device := range c.Devices {
		if gpuPath.MatchString(path.Clean(device)) || gpuByCDI.MatchString(device) {
			return true
		}
	}
	// An engine without root cannot make device nodes, and mounts the host's.
	if slices.ContainsFunc(c.Mounts, func(m Mount) bool { return gpuPath.MatchString(m.target()) }) {
		return true
	}
	for key, devices := range c.Annotations {
		if strings.Contains(key, "cdi.k8s.io/") && gpuByCDI.MatchString(devices) {
			return true
		}
	}
	return slices.ContainsFunc(c.Hooks, addsGPU) || c.asksByVariable()
}

// addsGPU reports whether a hook runs NVIDIA's tool itself, as that of "ctr --gpus" does. NVIDIA's own
// hook is no sign, since it may be set up for every container, and goes by the variables.
func addsGPU(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return path.Base(arg) == "nvidia-container-cli" })
}

// asksByVariable reads the environment as NVIDIA's runtime and hook do.
func (c Container) asksByVariable() bool {
	if c.getenv("DOCKER_RESOURCE_GPU") != "" { // from Docker Swarm
		return true
	}
	if devices, isSet := c.lookup("NVIDIA_VISIBLE_DEVICES"); isSet {
		return !slices.Contains([]string{"", "void", "none"}, strings.TrimSpace(devices))
	}
	// An image from before that variable gets every GPU.
	return c.getenv("CUDA_VERSION") != "" && c.getenv("NVIDIA_REQUIRE_CUDA") == ""
}

// checkMounts returns an error unless the runtime can make [mountPoint] and leave no trace of it.
func (c Container) checkMounts() error {
	hasOwnDev := false
	for _, m := range c.Mounts {
		switch target := m.target(); {
		case target == "/" || target == "/dev":
			hasOwnDev = target == "/dev" && m.Type == "tmpfs" && !m.isBind() && !slices.Contains(m.Options, "ro")
		case strings.HasPrefix(target+"/", mountPoint+"/"):
			return fmt.Errorf("it has a mount of its own on %q", target)
		}
	}
	if !hasOwnDev {
		return errors.New("its /dev is not a writable tmpfs of its own")
	}
	return nil
}
