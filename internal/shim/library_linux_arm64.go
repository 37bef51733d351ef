//go:build !android && !cudactx_nodriver

package shim

import _ "embed"

//go:embed lib/linux_arm64.so
var library []byte

// alias is an empty library that is called libcuda.so and depends on libcuda.so.1. Loaded
// after the shim, it gives that to code which opens the driver by the shorter name.
//
//go:embed lib/alias_linux_arm64.so
var alias []byte
