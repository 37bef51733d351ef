package shim_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestWithoutShim(t *testing.T) {
	stage := shim.Dir("/d").Preload()
	for before, want := range map[string]string{
		"LD_PRELOAD=a b::c|LD_LIBRARY_PATH=/a;:/b":               "LD_PRELOAD=a b::c|LD_LIBRARY_PATH=/a;:/b",
		"LD_PRELOAD=|LD_LIBRARY_PATH=":                           "LD_PRELOAD=|LD_LIBRARY_PATH=",
		"LD_PRELOAD=a " + stage + ":b|CUDACTX_SETTINGS=spin":     "LD_PRELOAD=a:b",
		"LD_PRELOAD=" + stage + ":/e/for-/libcudactx-preload.so": "",
	} {
		Equal(t, before, strings.Join(shim.Environment(strings.Split(before, "|")).WithoutShim(), "|"), want)
	}
}

func FuzzWithoutShim(f *testing.F) {
	f.Add("a b:/d/for-/libcudactx-preload.so")
	f.Fuzz(func(t *testing.T, preloads string) {
		const dir shim.Dir = "/new"
		before := shim.Environment{"LD_PRELOAD=" + preloads}
		others := slices.DeleteFunc(before.Preloads(), func(entry string) bool {
			_, isOurs := shim.DirOfPreload(entry)
			return isOurs
		})
		after := before.WithShim(dir, shim.Settings{})
		Equal(t, "the preloads with the shim", strings.Join(after.Preloads(), " "), strings.Join(append(others, dir.Preload()), " "))
		Equal(t, "the preloads without it", strings.Join(after.WithoutShim().Preloads(), " "), strings.Join(others, " "))
	})
}
