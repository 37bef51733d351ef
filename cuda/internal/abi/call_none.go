//go:build cudactx_nodriver || !((linux && !android && (amd64 || arm64)) || (windows && amd64))

package abi

// callC is unreachable here: nothing can be loaded, so no Func has an address.
func callC(uintptr, []uintptr) uint32 {
	const notSupported = 801
	return notSupported
}
