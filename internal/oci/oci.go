// Package oci gives the shim to each container that has a GPU. The container gets a read-only copy
// of the shim's files, and the first stage in its LD_PRELOAD. Nothing else changes and nothing is run
// in it, so its image and its confinement need no checks.
//
// [Options.Edit] decides on that change, for the NRI plugin too. [Options.Prepare] reads a call of a
// runtime such as runc, and makes the change in config.json in the bundle, the directory that the
// call names. The format is that of the Open Container Initiative's runtime specification.
//
// The variable serves better here than a mounted /etc/ld.so.preload. That would hide the image's own
// file, swallow what a build writes to it, and leave an empty one in a committed image.
//
// A container starts untouched if its /dev is the host's or read-only, if the mount point is taken,
// if its description is too long, not understood or of a virtual machine, if the policy cannot be
// resolved, or if the copy cannot be written. Under the plugin, so does a pod with a user namespace
// whose copy is on a noexec mount. A bundle that is started by hand keeps the edit until it is
// started with CUDACTX_DISABLE set.
package oci

import (
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// Options is what the operator asks for every container.
type Options struct {
	// Policy holds for the devices that a container's own CUDACTX_SYNC does not cover.
	Policy flags.Policy
	// Queries says whether a loop of queries sleeps.
	Queries counters.Queries
	// Off leaves every container as its engine described it.
	Off bool
	// NodeDevices lists the node's GPUs. It is called only for a selector that needs them, such as a name.
	NodeDevices func() ([]flags.Device, error)
}
