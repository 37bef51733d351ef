package oci

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

const (
	gpuVariable = `"NVIDIA_VISIBLE_DEVICES=all"`
	ownDev      = `{"destination":"/dev","type":"tmpfs","source":"tmpfs"}`
	plainConfig = `{"ociVersion":"1.2.0","root":{"path":"rootfs"},` +
		`"process":{"args":["train","--","x"],"env":["PATH=/opt/bin:/bin",` + gpuVariable + `],"cwd":"/"},` +
		`"mounts":[` + ownDev + `],"linux":{}}`
)

// bundle is that of a container with a GPU. It has no image, since none is read.
type bundle struct {
	*testing.T
	dir     string
	options Options
}

func newBundle(t *testing.T) *bundle {
	if !shim.Supported {
		t.Skip(shim.ErrUnsupported)
	}
	b := &bundle{T: t, dir: filepath.Join(t.TempDir(), "job")}
	b.place(configName, plainConfig)
	return b
}

func (b *bundle) path(name string) string    { return filepath.Join(b.dir, name) }
func (b *bundle) read(name string) string    { return string(Must(os.ReadFile(b.path(name)))(b)) }
func (b *bundle) config() string             { return b.read(configName) }
func (b *bundle) place(name, content string) { Place(b, []byte(content), b.dir, name) }

func (b *bundle) change(from, to string) {
	b.Helper()
	WantText(b, b.config(), from)
	b.place(configName, strings.Replace(b.config(), from, to, 1))
}

func (b *bundle) addMount(text string)     { b.change(`],"linux"`, ","+text+`],"linux"`) }
func (b *bundle) addVariable(entry string) { b.change(`],"cwd"`, `,"`+entry+`"],"cwd"`) }

func (b *bundle) create() error {
	return b.options.Prepare([]string{"create", "--bundle", b.dir, "job"})
}

// want creates the container. The outcome is "edited", "untouched", or a part of the reason for leaving it so.
func (b *bundle) want(outcome string) {
	b.Helper()
	before := b.config()
	err := b.create()
	if edited := b.config() != before; edited != (outcome == "edited") {
		b.Fatalf("config.json is now %.2000s, and the error %v; want %q", b.config(), err, outcome)
	}
	if outcome == "edited" || outcome == "untouched" {
		Check(b, err)
		return
	}
	if err == nil {
		b.Fatalf("no reason was given; want %q", outcome)
	}
	WantText(b, err.Error(), `container "job" starts untouched: `, outcome)
}

// trial is a change to a bundle, and its outcome as for [bundle.want].
type trial struct {
	outcome string
	prepare func(*bundle)
}

func runTrials(t *testing.T, trials map[string]trial) {
	for _, name := range slices.Sorted(maps.Keys(trials)) {
		t.Run(name, func(t *testing.T) {
			b := newBundle(t)
			trials[name].prepare(b)
			b.want(trials[name].outcome)
		})
	}
}
