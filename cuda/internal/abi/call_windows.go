//go:build amd64 && !cudactx_nodriver

package abi

import "syscall"

// CallsC reports whether this build can call C code.
const CallsC = true

func callC(address uintptr, args []uintptr) uint32 {
	result, _, _ := syscall.SyscallN(address, args...)
	return uint32(result) // a C int leaves the upper half of the register undefined
}
