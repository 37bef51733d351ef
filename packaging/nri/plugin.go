//go:build linux

package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"

	"github.com/cudactx/cudactx/internal/oci"
	"github.com/cudactx/cudactx/internal/shim"
)

// copyPrefix and a container's ID name the directory of its copy of the shim. The plugin removes nothing else.
const copyPrefix = "cudactx-shim-"

// plugin answers the runtime's requests. It never returns an error, since the runtime would then refuse
// the container. If it is slow or dies, the runtime carries on without it.
type plugin struct {
	options oci.Options
	podUID  string // of the plugin's own pod
	dir     string // holds the copies
	// dirOnNode is the node's name for dir, or nil if that is not known. It is taken from the runtime and
	// not from a setting, since a mount with a wrong source would stop the container.
	dirOnNode atomic.Pointer[string]
}

// NRI looks for these methods when the plugin starts, and would pass over one with another signature.
var (
	_ stub.SynchronizeInterface     = (*plugin)(nil)
	_ stub.CreateContainerInterface = (*plugin)(nil)
	_ stub.RemoveContainerInterface = (*plugin)(nil)
)

// Synchronize is told of the node's containers, once for each connection.
func (p *plugin) Synchronize(_ context.Context, pods []*api.PodSandbox, containers []*api.Container) ([]*api.ContainerUpdate, error) {
	source := p.findDirOnNode(pods, containers)
	if source == "" {
		slog.Error("containers start untouched, since the plugin's pod has no directory of the node", "pod", p.podUID, "mountPath", p.dir)
		return nil, nil
	}
	p.dirOnNode.Store(&source)
	p.removeCopiesExcept(containers)
	slog.Info("containers with a GPU now get the shim", "copies", source, "off", p.options.Off)
	return nil, nil
}

func (p *plugin) findDirOnNode(pods []*api.PodSandbox, containers []*api.Container) string {
	for _, c := range containers {
		isOwn := slices.ContainsFunc(pods, func(pod *api.PodSandbox) bool {
			return pod.GetId() == c.GetPodSandboxId() && pod.GetUid() == p.podUID
		})
		for _, m := range c.GetMounts() {
			if isOwn && filepath.Clean(m.GetDestination()) == p.dir && filepath.IsAbs(m.GetSource()) {
				return m.GetSource()
			}
		}
	}
	return ""
}

// removeCopiesExcept removes the copies of containers that were removed while the plugin was not connected.
func (p *plugin) removeCopiesExcept(containers []*api.Container) {
	entries, err := os.ReadDir(p.dir)
	if err != nil {
		slog.Warn("old copies of the shim stay", "reason", err)
	}
	for _, entry := range entries {
		id, isCopy := strings.CutPrefix(entry.Name(), copyPrefix)
		if isCopy && !slices.ContainsFunc(containers, func(c *api.Container) bool { return c.GetId() == id }) {
			p.removeCopy(id)
		}
	}
}

func (p *plugin) removeCopy(id string) {
	if err := os.RemoveAll(filepath.Join(p.dir, copyName(id))); err != nil {
		slog.Warn("a copy of the shim stays", "reason", err)
	}
}

func copyName(id string) string { return copyPrefix + filepath.Base(id) }

// CreateContainer returns the change to a new container.
func (p *plugin) CreateContainer(_ context.Context, pod *api.PodSandbox, c *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	adjustment, err := p.adjust(c)
	if err != nil {
		slog.Warn("a container starts untouched", "namespace", pod.GetNamespace(), "pod", pod.GetName(), "container", c.GetName(), "reason", err)
		p.removeCopy(c.GetId())
	}
	return adjustment, nil, nil
}

func (p *plugin) adjust(c *api.Container) (*api.ContainerAdjustment, error) {
	dirOnNode := p.dirOnNode.Load()
	if dirOnNode == nil {
		return nil, nil
	}
	name := copyName(c.GetId())
	edit, err := p.options.Edit(describe(c), filepath.Join(p.dir, name), filepath.Join(*dirOnNode, name))
	if edit == nil {
		return nil, err
	}
	adjustment := new(api.ContainerAdjustment)
	for _, m := range edit.Mounts {
		adjustment.AddMount(&api.Mount{Destination: m.Destination, Type: m.Type, Source: m.Source, Options: m.Options})
	}
	// The runtime refuses the container if two plugins set one variable, unless the later one removes it first.
	adjustment.RemoveEnv(shim.PreloadVariable)
	adjustment.AddEnv(shim.PreloadVariable, edit.Preload)
	return adjustment, nil
}

// RemoveContainer removes a container's copy of the shim.
func (p *plugin) RemoveContainer(_ context.Context, _ *api.PodSandbox, c *api.Container) error {
	p.removeCopy(c.GetId())
	return nil
}

// describe turns NRI's description of a container into package oci's.
func describe(c *api.Container) oci.Container {
	described := oci.Container{Env: c.GetEnv(), Annotations: c.GetAnnotations()}
	for _, m := range c.GetMounts() {
		described.Mounts = append(described.Mounts,
			oci.Mount{Destination: m.GetDestination(), Type: m.GetType(), Source: m.GetSource(), Options: m.GetOptions()})
	}
	for _, device := range c.GetLinux().GetDevices() {
		described.Devices = append(described.Devices, device.GetPath())
	}
	for _, device := range c.GetCDIDevices() {
		described.Devices = append(described.Devices, device.GetName())
	}
	for _, hook := range slices.Concat(c.GetHooks().GetPrestart(), c.GetHooks().GetCreateRuntime()) {
		described.Hooks = append(described.Hooks, hook.GetArgs())
	}
	described.InUserNamespace = slices.ContainsFunc(c.GetLinux().GetNamespaces(), func(n *api.LinuxNamespace) bool { return n.GetType() == "user" })
	return described
}
