//go:build cudactx_nodriver || !((linux && !android && (amd64 || arm64)) || (windows && amd64))

package abi

// CallsC reports whether this build can call C code.
const CallsC = false

// callC is unreachable here: nothing can be loaded, so no Func has an address.
func callC(uintptr, []uintptr) uint32 {
	const notSupported = 801
	return notSupported
}
