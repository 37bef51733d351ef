package oci

import (
	"slices"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

var calls = map[string]string{
	"--root /run/r --log /b/log.json --log-format json --systemd-cgroup create --bundle /b --pid-file /b/p id": "/b",
	"--log-format=json --log /l --cgroup-manager disabled create --bundle /b --no-new-keyring id":              "/b",
	"--rootless true --criu criu restore --image-path /i --detach -no-subreaper --bundle /b id":                "/b",

	"create -b /b id":                  "/b",
	"create -b=/b id":                  "/b",
	"create -bundle /b id":             "/b",
	"run -d --bundle=/a=b id":          "/a=b",
	"run id --bundle /b":               "/b",
	"create -b /a -b /b id":            "/b",
	"create --bundle create id":        "create",
	"--root start run id":              ".",
	"create --console-socket /s id":    ".",
	"create --future=1 -- --bundle=/b": ".",

	"":                        "",
	"--version":               "",
	"--root":                  "",
	"create":                  "",
	"create --help":           "",
	"start create":            "",
	"--root create list":      "",
	"exec id run --bundle /b": "",

	"exec id tool --process /p --pid-file /f x": "",
	"exec --process /p --pid-file /f":           "",

	"spec --bundle /b":     "",
	"--future 1 create id": "",
}

func TestBundleToStart(t *testing.T) {
	for words, want := range calls {
		Equal(t, words, Must(parseCall(strings.Fields(words)))(t), call{bundle: want})
	}
	for _, option := range []string{"--config other.json", "--conf=other.json", "-f other.json", "--bund /b", "-b/b", "-db /b", "--bundle"} {
		_, err := parseCall(strings.Fields("run id " + option))
		WantFailure(t, option, err)
	}
}

func FuzzCall(f *testing.F) {
	for call := range calls {
		f.Add(call)
	}
	f.Fuzz(func(t *testing.T, call string) {
		args := strings.Split(call, " ")
		parsed, _ := parseCall(args)
		bundle := parsed.bundle
		starts := slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(startingSubcommands, arg) })
		if bundle != "" && (!starts || (bundle != "." && !strings.Contains(call, bundle))) {
			t.Errorf("%q starts %q", call, bundle)
		}
	})
}
