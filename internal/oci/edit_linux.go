package oci

import (
	"errors"
	"strings"

	"github.com/cudactx/cudactx/internal/shim"
)

// mountPoint is where a container sees its copy of the shim. The runtime makes /dev afresh for each
// container, so this needs no writable root, stays out of committed images, and meets no link of the image's.
const mountPoint = "/dev/cudactx"

// firstStage is what a container preloads.
var firstStage = shim.Dir(mountPoint).Preload()

// Edit is the change to one container.
type Edit struct {
	// Mounts follow the container's own, in this order. There are two only for a container from config.json.
	Mounts []Mount
	// Preload is the new value of [shim.PreloadVariable].
	Preload string
}

// Edit writes a container's copy of the shim into dir, which the runtime knows as source, and returns
// the change that makes the container use it. It returns nil for a container that stays untouched, with
// an error if that one should have got the shim. The caller removes dir when the container is gone.
func (o Options) Edit(c Container, dir, source string) (*Edit, error) {
	if o.Off || !c.hasGPU() || shim.Disables(c.getenv(shim.DisableVariable)) {
		return nil, nil
	}
	if !shim.Supported {
		return nil, shim.ErrUnsupported
	}
	if err := c.checkMounts(); err != nil {
		return nil, err
	}
	settings, err := o.settings(c)
	if err != nil {
		return nil, err
	}
	files := shimCopy(dir)
	if err := files.write(settings); err != nil {
		return nil, err
	}
	mounts, err := c.mountsOf(files, source)
	if err != nil {
		return nil, err
	}
	return &Edit{mounts, c.preloadWithShim()}, nil
}

// mountsOf returns the mounts from which the container can load the files.
//
// In a user namespace, a mount fails if it lacks a restriction that its source has. So nosuid and nodev
// are always given. Where noexec has to stay, the runtime copies the files into a tmpfs on top. It copies
// their owner too, who must therefore exist in the container.
func (c Container) mountsOf(files shimCopy, source string) ([]Mount, error) {
	restricted := func(more ...string) []string { return append(more, "ro", "nosuid", "nodev") }
	switch isNoexec, err := files.isNoexec(); {
	case err != nil:
		return nil, err
	case !isNoexec || !c.InUserNamespace:
		return []Mount{{mountPoint, "bind", source, restricted("bind", "exec")}}, nil
	case c.root == nil:
		return nil, errors.New("it has a user namespace, and its copy of the shim would be on a noexec mount")
	default:
		return []Mount{
			{mountPoint, "bind", source, restricted("bind", "noexec")},
			{mountPoint, "tmpfs", "tmpfs", restricted("tmpcopyup", "mode=755", "exec")},
		}, files.giveTo(*c.root)
	}
}

// preloadWithShim puts the first stage after the container's own libraries, some of which must come first.
func (c Container) preloadWithShim() string {
	switch own, isSet := c.lookup(shim.PreloadVariable); {
	case !isSet:
		return firstStage
	case strings.Contains(own, firstStage):
		return own
	default:
		return own + ":" + firstStage
	}
}
