//go:build !android && !cudactx_nodriver

package shim

import _ "embed"

var (
	//go:embed lib/shim_arm64.so
	library []byte
	//go:embed lib/stage_arm64.so
	stage []byte
)
