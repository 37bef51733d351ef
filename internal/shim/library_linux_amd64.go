//go:build !android && !cudactx_nodriver

package shim

import _ "embed"

var (
	//go:embed lib/shim_amd64.so
	library []byte
	//go:embed lib/stage_amd64.so
	stage []byte
)
