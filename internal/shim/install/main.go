// Command install writes one architecture's files of the shim into a directory, for .ci/package.
// Run it in the module's root:
//
//	go run ./internal/shim/install ARCH DIR
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/cudactx/cudactx/internal/shim"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: install ARCH DIR")
	}
	files, err := shim.FilesFrom(os.DirFS("internal/shim/lib"), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range files {
		path := filepath.Join(os.Args[2], file.Name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.Content, 0o644)); err != nil {
			log.Fatal(err)
		}
	}
}
