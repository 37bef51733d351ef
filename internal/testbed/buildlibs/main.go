// Buildlibs cross-compiles the test libraries, for tests that run under an
// emulator and cannot start a compiler.
package main

import (
	"context"
	"log"
	"os"

	"github.com/cudactx/cudactx/internal/testbed"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: buildlibs COMPILER GOOS DIR")
	}
	for _, variant := range []testbed.Variant{testbed.Good, testbed.Old, testbed.Incomplete, testbed.Stub} {
		if err := testbed.Compile(context.Background(), os.Args[1], os.Args[2], os.Args[3], variant); err != nil {
			log.Fatal(err)
		}
	}
}
