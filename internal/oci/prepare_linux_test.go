package oci

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestTheEdit(t *testing.T) {
	b := newBundle(t)
	b.want("edited")
	Equal(t, "config.json", b.config(), strings.NewReplacer(
		gpuVariable, gpuVariable+`,"LD_PRELOAD=/dev/cudactx/libasan.so.d/../for-$PLATFORM/libcudactx-preload.so"`,
		ownDev, ownDev+`,{"destination":"/dev/cudactx","type":"bind","source":"`+b.path(copyName)+`","options":["bind","exec","ro","nosuid","nodev"]}`,
	).Replace(plainConfig))
}

func TestEveryUserCanReadTheCopy(t *testing.T) {
	b := newBundle(t)
	defer syscall.Umask(syscall.Umask(0o077))
	b.want("edited")
	Check(t, filepath.Walk(b.path(copyName), func(path string, info fs.FileInfo, err error) error {
		Check(t, err)
		if mode := info.Mode(); mode&0o026 != 0o004 || (mode.IsDir() && mode&0o001 == 0) {
			t.Errorf("%s has the mode %v", path, mode)
		}
		return nil
	}))
}

func TestACopyThatWasGivenAwayIsNotWrittenThrough(t *testing.T) {
	b := newBundle(t)
	b.want("edited")
	if err := shimCopy(b.path(copyName)).giveTo(owner{12, 34}); err != nil {
		t.Skip(err)
	}
	b.place(copyName+"/for-/left by the owner", "")
	Check(t, b.create())
	WantError(t, ErrorOf(os.Stat(b.path(copyName+"/for-/left by the owner"))), fs.ErrNotExist)
}

func TestTheCopyIsLabelledWhereFilesHaveLabels(t *testing.T) {
	b := newBundle(t)
	b.want("edited")
	if err := unix.Setxattr(b.path(copyName), "security.selinux", []byte("system_u:object_r:container_var_run_t:s0"), 0); err != nil {
		t.Skip("files cannot be labelled here:", err)
	}
	Check(t, b.create())
	label := make([]byte, 100)
	Must(unix.Getxattr(shim.Dir(b.path(copyName)).Shim(), "security.selinux", label))(t)
	WantText(t, string(label), ":container_file_t:")
}

func TestWhatIsNotChangedSurvives(t *testing.T) {
	b := newBundle(t)
	kept := []string{
		`"rlimits":[{"type":"RLIMIT_CORE","soft":18446744073709551615,"hard":18446744073709551615}]`,
		`"future":{"b":1e400,"a":[0.10,9007199254740993,null]}`,
		"ODD=\xff<&>\\ud800\\u00e9",
		`{"destination":"/x", "uidMappings":[{"size":4294967295}]}`,
	}
	b.change(`"args"`, kept[0]+`,"args"`)
	b.change(`{"ociVersion"`, "\r\n{ "+kept[1]+" ,\n\t\"ociVersion\"")
	b.addVariable(kept[2])
	b.addMount(kept[3])
	Check(t, os.Chmod(b.path(configName), 0o640))
	if os.Geteuid() == 0 {
		Check(t, os.Chown(b.path(configName), 12, 34))
	}
	before := Must(os.Stat(b.path(configName)))(t)
	b.want("edited")
	WantText(t, b.config(), kept...)

	after := Must(os.Stat(b.path(configName)))(t)
	Equal(t, "written in place", os.SameFile(before, after), false)
	Equal(t, "permissions", after.Mode(), fs.FileMode(0o640))
	Equal(t, "owner", after.Sys().(*syscall.Stat_t).Uid, before.Sys().(*syscall.Stat_t).Uid)
	Equal(t, "files in the bundle", len(Must(os.ReadDir(b.dir))(t)), 2)
}

func TestEachStartGoesByItsOwnSettings(t *testing.T) {
	b := newBundle(t)
	b.addVariable("LD_PRELOAD=/a.so /b.so")
	original := b.config()
	b.want("edited")
	WantText(t, b.config(), `"LD_PRELOAD=/a.so /b.so:`+firstStage+`"`)

	b.options.Policy = Must(flags.Parse("block"))(t)
	b.want("untouched") // by the second start
	Equal(t, "the settings", b.read(copyName+"/"+shim.SettingsName), shim.Settings{Modes: &shim.Modes{Fallback: flags.Block}}.String())

	b.options.Off = true
	Check(t, b.create())
	Equal(t, "config.json when off", b.config(), original)
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	InChild(t, nil, func() {
		// The first limit stops the copy of the shim, and the second only config.json.
		for _, limit := range []uint64{100, 2 << 20} {
			b := newBundle(t)
			b.addVariable("A=" + strings.Repeat("a", 2<<20))
			var old syscall.Rlimit
			Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
			Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: old.Max}))
			b.want("file too large")
			Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old))
			Equal(t, "temporary files", strings.Join(Must(filepath.Glob(b.path(".*")))(t), " "), "")
		}
	})
}

func TestACommandThatJoins(t *testing.T) {
	const plain = `{"args":["sh"],"env":["LD_PRELOAD=/a.so"]}`
	b := newBundle(t)
	join := func(id, process string) string {
		b.place("process.json", process)
		Check(t, b.options.Prepare([]string{"exec", "--process", b.path("process.json"), "--detach", "--pid-file", b.path("1.pid"), id}))
		return b.read("process.json")
	}
	Equal(t, "in an untouched container", join("job", plain), plain)
	b.want("edited")
	edited := strings.Replace(plain, "/a.so", "/a.so:"+firstStage, 1)
	Equal(t, "in an edited container", join("job", plain), edited)
	Equal(t, "with the shim already", join("job", edited), edited)
	Equal(t, "in another container", join("other", plain), plain)
	b.place(configName, plainConfig)
	Equal(t, "beside a copy from an earlier start", join("job", plain), plain)
}
