//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

// FilesFor lays out another architecture's files, or another build's.
func FilesFor(arch string, shim, stage []byte) []File {
	return filesFor(arch, shim, stage, emptyLibrary)
}
