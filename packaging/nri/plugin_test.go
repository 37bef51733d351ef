//go:build linux

package main

// These tests meet the runtime's half of NRI, as containerd and CRI-O embed it. The script
// .ci/containers has the tests with containerd itself.

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/adaptation/builtin"
	"github.com/containerd/nri/pkg/api"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

const dirOnNode = "/node/copies"

var (
	ownPod   = &api.PodSandbox{Id: "own-sandbox", Uid: "own-uid"}
	otherPod = &api.PodSandbox{Id: "other-sandbox", Uid: "other-uid"}
)

func newPlugin(t *testing.T) *plugin { return &plugin{podUID: ownPod.Uid, dir: t.TempDir()} }

// ownContainer returns the one that p runs in.
func ownContainer(p *plugin) *api.Container {
	return &api.Container{Id: "own", PodSandboxId: ownPod.Id, Mounts: []*api.Mount{{Destination: p.dir, Source: dirOnNode}}}
}

func gpuContainer(id string) *api.Container {
	return &api.Container{
		Id: id, PodSandboxId: otherPod.Id, Env: []string{"NVIDIA_VISIBLE_DEVICES=0"},
		Mounts: []*api.Mount{{Destination: "/dev", Type: "tmpfs"}},
	}
}

// connect returns a runtime that has the containers, and p as a plugin.
func connect(t *testing.T, p *plugin, containers []*api.Container, options ...adaptation.Option) *adaptation.Adaptation {
	t.Chdir(t.TempDir()) // a socket's path must be short
	synchronized := make(chan struct{}, 2)
	synchronize := func(ctx context.Context, tell adaptation.SyncCB) error {
		_, err := tell(ctx, []*api.PodSandbox{otherPod, ownPod}, containers)
		synchronized <- struct{}{}
		return err
	}
	update := func(context.Context, []*api.ContainerUpdate) ([]*api.ContainerUpdate, error) { return nil, nil }
	options = append(options, adaptation.WithSocketPath("socket"), adaptation.WithPluginPath("none"), adaptation.WithPluginConfigPath("none"))
	runtime := Must(adaptation.New("test", "1", synchronize, update, options...))(t)
	Check(t, runtime.Start())
	t.Cleanup(runtime.Stop)
	<-synchronized // with the plugins that are built in
	ended := make(chan error, 1)
	go func() { ended <- serve(t.Context(), "socket", p) }()
	select {
	case <-synchronized:
	case err := <-ended:
		t.Fatal(err)
	}
	runtime.BlockPluginSync().Unblock() // waits until the runtime has listed the plugin
	return runtime
}

// create returns the sources of the mounts and the variables that a new container is given.
func create(t *testing.T, runtime *adaptation.Adaptation, c *api.Container) string {
	t.Helper()
	reply := Must(runtime.CreateContainer(t.Context(), &api.CreateContainerRequest{Pod: otherPod, Container: c}))(t)
	var added []string
	for _, m := range reply.GetAdjust().GetMounts() {
		added = append(added, m.GetSource())
	}
	for _, variable := range reply.GetAdjust().GetEnv() {
		added = append(added, variable.ToOCI())
	}
	return strings.Join(added, " ")
}

func names(t *testing.T, dir string) string {
	var list []string
	for _, entry := range Must(os.ReadDir(dir))(t) {
		list = append(list, entry.Name())
	}
	return strings.Join(list, " ")
}

var firstStage = shim.Dir("/dev/cudactx").Preload()

func TestWaysOfAskingForAGPU(t *testing.T) {
	p := newPlugin(t)
	runtime := connect(t, p, []*api.Container{ownContainer(p)})
	for id, ask := range map[string]func(*api.Container){
		"variable": func(c *api.Container) { c.Env = []string{"NVIDIA_VISIBLE_DEVICES=0"} },
		"node": func(c *api.Container) {
			c.Linux = &api.LinuxContainer{Devices: []*api.LinuxDevice{{Path: "/dev/nvidia0"}}}
		},
		"cdi":        func(c *api.Container) { c.CDIDevices = []*api.CDIDevice{{Name: "nvidia.com/gpu=0"}} },
		"annotation": func(c *api.Container) { c.Annotations = map[string]string{"cdi.k8s.io/a": "nvidia.com/gpu=0"} },
		"hook": func(c *api.Container) {
			c.Hooks = &api.Hooks{Prestart: []*api.Hook{{Args: []string{"nvidia-container-cli"}}}}
		},
		"mount": func(c *api.Container) {
			c.Mounts = append(c.Mounts, &api.Mount{Destination: "/var/run/nvidia-container-devices/0"})
		},
	} {
		c := gpuContainer(id)
		c.Env = nil
		Equal(t, "before asking by "+id, create(t, runtime, c), "")
		ask(c)
		Equal(t, "asked by "+id, create(t, runtime, c), dirOnNode+"/cudactx-shim-"+id+" LD_PRELOAD="+firstStage)
	}
}

func TestAnotherPluginThatPreloads(t *testing.T) {
	other := &builtin.BuiltinPlugin{Base: "other", Index: "98"}
	other.Handlers.CreateContainer = func(context.Context, *api.CreateContainerRequest) (*api.CreateContainerResponse, error) {
		return &api.CreateContainerResponse{Adjust: &api.ContainerAdjustment{Env: []*api.KeyValue{{Key: "LD_PRELOAD", Value: "/other.so"}}}}, nil
	}
	p := newPlugin(t)
	runtime := connect(t, p, []*api.Container{ownContainer(p)}, adaptation.WithBuiltinPlugins(other))
	Equal(t, "the additions", create(t, runtime, gpuContainer("a")), dirOnNode+"/cudactx-shim-a LD_PRELOAD=/other.so:"+firstStage)
}

func TestCopiesGoWithTheirContainers(t *testing.T) {
	p := newPlugin(t)
	for _, name := range []string{"cudactx-shim-gone", "cudactx-shim-running", "somebody's"} {
		Place(t, nil, p.dir, name, "file")
	}
	runtime := connect(t, p, []*api.Container{ownContainer(p), gpuContainer("running")})
	create(t, runtime, gpuContainer("new"))
	Equal(t, "the copies", names(t, p.dir), "cudactx-shim-new cudactx-shim-running somebody's")
	Check(t, runtime.RemoveContainer(t.Context(), &api.RemoveContainerRequest{Pod: otherPod, Container: gpuContainer("running")}))
	Equal(t, "the copies after a removal", names(t, p.dir), "cudactx-shim-new somebody's")
}

func TestAnotherPodsMountIsNotTakenForThePlugins(t *testing.T) {
	p := newPlugin(t)
	other := ownContainer(p)
	other.PodSandboxId = otherPod.Id
	Equal(t, "the additions", create(t, connect(t, p, []*api.Container{other}), gpuContainer("a")), "")
}

// NRI allows one mount for each destination, and such a container would need two.
func TestAUserNamespaceOnANoexecMount(t *testing.T) {
	inNamespaces := func(cmd *exec.Cmd) {
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can mount")
	}
	InChild(t, inNamespaces, func() {
		p := newPlugin(t)
		Check(t, syscall.Mount("copies", p.dir, "tmpfs", syscall.MS_NOEXEC, ""))
		defer func() { Check(t, syscall.Unmount(p.dir, 0)) }()
		runtime := connect(t, p, []*api.Container{ownContainer(p)})
		c := gpuContainer("a")
		WantText(t, create(t, runtime, c), firstStage)
		c = gpuContainer("b")
		c.Linux = &api.LinuxContainer{Namespaces: []*api.LinuxNamespace{{Type: "user"}}}
		Equal(t, "the additions", create(t, runtime, c), "")
	})
}

func TestAFailureStopsNoContainer(t *testing.T) {
	p := newPlugin(t)
	runtime := connect(t, p, []*api.Container{ownContainer(p)})
	Place(t, nil, p.dir, "cudactx-shim-a", shim.SettingsName, "in the way")
	Equal(t, "the additions", create(t, runtime, gpuContainer("a")), "")
	Equal(t, "the copies", names(t, p.dir), "")

	Check(t, os.Remove(p.dir))
	Place(t, nil, filepath.Dir(p.dir), filepath.Base(p.dir))
	Equal(t, "the additions without a directory", create(t, runtime, gpuContainer("b")), "")
	Check(t, runtime.RemoveContainer(t.Context(), &api.RemoveContainerRequest{Pod: otherPod, Container: gpuContainer("b")}))
}
