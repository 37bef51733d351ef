package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/internal/shim"
)

// config holds the fields of config.json that decide whether it is edited. It is only read:
// writing it back would lose the others.
type config struct {
	Version     string `json:"ociVersion"`
	Process     struct{ Env []string }
	Mounts      []Mount
	Annotations map[string]string
	Hooks       struct{ Prestart, CreateRuntime []struct{ Args []string } }
	VM          *struct{}
	Linux       struct {
		Devices                  []struct{ Path string }
		Namespaces               []namespace
		UIDMappings, GIDMappings []idMapping
	}
}

type namespace struct{ Type string }

type idMapping struct{ ContainerID, HostID uint32 }

func (c config) hasUserNamespace() bool {
	return slices.Contains(c.Linux.Namespaces, namespace{"user"})
}

// root returns the container's root user as this process knows it, or nil if the mappings do not say.
func (c config) root() *owner {
	if !c.hasUserNamespace() {
		return &owner{0, 0}
	}
	isRoot := func(m idMapping) bool { return m.ContainerID == 0 }
	user, group := slices.IndexFunc(c.Linux.UIDMappings, isRoot), slices.IndexFunc(c.Linux.GIDMappings, isRoot)
	if user < 0 || group < 0 {
		return nil
	}
	return &owner{int(c.Linux.UIDMappings[user].HostID), int(c.Linux.GIDMappings[group].HostID)}
}

// parseContainer reads config.json.
func parseContainer(text []byte) (Container, error) {
	var c config
	if err := json.Unmarshal(text, &c); err != nil {
		return Container{}, err
	}
	if !strings.HasPrefix(c.Version, "1.") {
		return Container{}, fmt.Errorf("version %q of the runtime specification is not known", c.Version)
	}
	if c.VM != nil {
		return Container{}, errors.New("it describes a virtual machine")
	}
	container := Container{
		Env: c.Process.Env, Mounts: c.Mounts, Annotations: c.Annotations,
		InUserNamespace: c.hasUserNamespace(), root: c.root(),
	}
	for _, device := range c.Linux.Devices {
		container.Devices = append(container.Devices, device.Path)
	}
	for _, hook := range slices.Concat(c.Hooks.Prestart, c.Hooks.CreateRuntime) {
		container.Hooks = append(container.Hooks, hook.Args)
	}
	return container, nil
}

// document is config.json, with the two lists that are edited taken apart.
type document struct {
	top, process object
	env, mounts  list
}

func parseDocument(text []byte) (d document, err error) {
	if d.top, err = parseObject(text); err != nil {
		return d, err
	}
	process, err := d.top.get("process")
	if err != nil {
		return d, err
	}
	if d.process, err = parseObject(process); err != nil {
		return d, fmt.Errorf("process: %w", err)
	}
	if d.env, err = d.process.list("env"); err != nil {
		return d, err
	}
	d.mounts, err = d.top.list("mounts")
	return d, err
}

func (d document) text() []byte {
	return d.top.with("process", d.process.with("env", d.env.text()).text()).with("mounts", d.mounts.text()).text()
}

func (d document) with(edit *Edit) document {
	d.env = withPreload(d.env, edit.Preload)
	d.mounts = slices.Concat(d.mounts, encode(edit.Mounts...))
	return d
}

// isEdited reports whether the document came from [document.with].
func (d document) isEdited() bool {
	return slices.ContainsFunc(d.mounts, func(entry json.RawMessage) bool {
		m := decode[Mount](entry)
		return m.Destination == mountPoint && filepath.Base(m.Source) == copyName
	})
}

// withoutEdit undoes [document.with].
func (d document) withoutEdit() document {
	d.mounts = slices.DeleteFunc(slices.Clone(d.mounts), func(entry json.RawMessage) bool {
		return decode[Mount](entry).Destination == mountPoint
	})
	if i, preload := findPreload(d.env); preload == firstStage {
		d.env = slices.Concat(d.env[:i], d.env[i+1:])
	} else if own, found := strings.CutSuffix(preload, ":"+firstStage); found {
		d.env = withPreload(d.env, own)
	}
	return d
}

// findPreload returns the place and the value of the last [shim.PreloadVariable] in env, or its end.
func findPreload(env list) (index int, value string) {
	for i, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(decode[string](entry), shim.PreloadVariable+"="); found {
			return i, value
		}
	}
	return len(env), ""
}

func withPreload(env list, value string) list {
	i, _ := findPreload(env)
	return slices.Concat(env[:i], encode(shim.PreloadVariable+"="+value), env[min(i+1, len(env)):])
}
