// Command generate builds the shim's libraries, from the directory of package shim.
// The same source gives the same bytes on any machine.
//
// With arguments, "generate FILE COMPILER [FLAG...]", it builds the shim alone, for a test.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const zigVersion = "0.15.2"

// targets name the oldest glibc that the libraries run on.
var targets = map[string]string{"amd64": "x86_64-linux-gnu.2.17", "arm64": "aarch64-linux-gnu.2.17"}

// emptyTargets are the architectures whose programs may meet a preloaded path, and find a library there that does nothing.
var emptyTargets = map[string]string{
	"amd64": "x86_64-linux-gnu", "386": "x86-linux-gnu", "arm64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf",
}

// protectionFlags mark a library as fit for the processor's checks of indirect branches and returns.
// One without the marks would turn those off in every process that preloads it.
var protectionFlags = map[string]string{
	"amd64": "-fcf-protection=full", "386": "-fcf-protection=full", "arm64": "-mbranch-protection=standard", "arm": "-fcf-protection=none",
}

var commonFlags = []string{
	"-std=gnu11", "-D_GNU_SOURCE", "-Inative", "-O2", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror",
	"-fPIC", "-fvisibility=hidden",
	// Cancellation, C++ exceptions from callbacks and profilers all unwind through a wrapper.
	"-fasynchronous-unwind-tables",
}

var shimFlags = []string{
	// A wrapper is made of small functions from many files, and its time shows in a loop of tiny calls.
	"-flto",
	// The driver's tables point into the shim, so that must never be unloaded.
	"-shared", "-pthread", "-Wl,-soname,libcudactx-shim.so", "-Wl,-Bsymbolic", "-Wl,-z,nodelete", "-ldl",
}

// stageFlags keep the first stage from needing any other library.
var stageFlags = []string{"-ffreestanding", "-fno-stack-protector"}

var stageSources = []string{"native/stage/stage.c", "native/elf/library.c", "native/elf/start.c"}

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) > 1 {
		return buildShim(ctx, args[0], args[1:])
	}
	version, err := exec.CommandContext(ctx, "zig", "version").Output()
	if strings.TrimSpace(string(version)) != zigVersion {
		return fmt.Errorf("this needs zig %s on PATH, which \"source .ci/install\" sees to; found %q (%w)", zigVersion, version, err)
	}
	for arch, target := range targets {
		zig := compiler{"zig", "cc", "-target", target, "-s"}
		err = errors.Join(err, buildShim(ctx, libraryPath("shim", arch), zig),
			buildStage(ctx, libraryPath("stage", arch), append(zig, protectionFlags[arch])))
	}
	for arch, target := range emptyTargets {
		zig := compiler{"zig", "cc", "-target", target, "-s", protectionFlags[arch]}
		err = errors.Join(err, zig.build(ctx, libraryPath("empty", arch), []string{"-shared", "-O2", "-nostdlib", "-xc", os.DevNull}))
	}
	return err
}

func libraryPath(kind, arch string) string { return "lib/" + kind + "_" + arch + ".so" }

// compiler is a command with its first flags.
type compiler []string

func (c compiler) build(ctx context.Context, output string, args ...[]string) error {
	cmd := exec.CommandContext(ctx, c[0], slices.Concat(c[1:], []string{"-o", output}, slices.Concat(args...))...)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("building %s: %w", output, err)
	}
	return os.Chmod(output, 0o644)
}

func buildShim(ctx context.Context, output string, cc compiler) error {
	hash, err := sourceHash(os.DirFS("."))
	if err != nil {
		return err
	}
	sources, err := filepath.Glob("native/*/*.c")
	if err != nil {
		return err
	}
	sources = slices.DeleteFunc(sources, func(name string) bool { return filepath.Base(name) == "stage.c" })
	return cc.build(ctx, output, commonFlags, sources, shimFlags, []string{`-DSOURCE_HASH="` + hash + `"`})
}

// buildStage compiles and links apart, since zig takes away the C library's headers along with the library.
func buildStage(ctx context.Context, output string, cc compiler) error {
	work, err := os.MkdirTemp("", "stage")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	var objects []string
	for _, source := range stageSources {
		object := filepath.Join(work, filepath.Base(source)+".o")
		if err := cc.build(ctx, object, commonFlags, stageFlags, []string{"-c", source}); err != nil {
			return err
		}
		objects = append(objects, object)
	}
	return cc.build(ctx, output, []string{"-shared", "-O2", "-nostdlib", "-Wl,-z,now"}, objects)
}

// sourceHash covers all that decides a library's bytes.
func sourceHash(dir fs.FS) (string, error) {
	names, err := fs.Glob(dir, "native/*/*.[ch]")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprintln(hash, zigVersion, targets, emptyTargets, protectionFlags, commonFlags, shimFlags, stageFlags)
	for _, name := range names {
		content, err := fs.ReadFile(dir, name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%s %q\n", name, strings.ReplaceAll(string(content), "\r\n", "\n")) // as git may check it out on Windows
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}
