package shim

import (
	"errors"
	"io/fs"
)

// FilesFrom is [Files] for any architecture, from the built libraries in lib. It is for making packages.
func FilesFrom(lib fs.FS, arch string) ([]File, error) {
	var failure error
	read := func(kind, arch string) []byte {
		content, err := fs.ReadFile(lib, kind+"_"+arch+".so")
		failure = errors.Join(failure, err)
		return content
	}
	files := filesFor(arch, read("shim", arch), read("stage", arch), func(other string) []byte { return read("empty", other) })
	return files, failure
}
