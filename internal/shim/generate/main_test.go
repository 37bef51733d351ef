package main

import (
	"bytes"
	"io/fs"
	"os"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestTheLibrariesWereBuiltFromThisSource(t *testing.T) {
	dir := os.DirFS("..")
	hash := Must(sourceHash(dir))(t)
	for arch := range targets {
		if !bytes.Contains(Must(fs.ReadFile(dir, libraryPath("shim", arch)))(t), []byte(hash)) {
			t.Errorf("%s is stale: run go generate ./internal/shim", libraryPath("shim", arch))
		}
	}
}
