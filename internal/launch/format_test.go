package launch_test

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// toPreload is the change that puts the first stage /c after a job's own preloads.
func toPreload(own string) launch.Change {
	return launch.Between(shim.Environment{"LD_PRELOAD=" + own}, shim.Environment{"CUDACTX_SETTINGS=spin", "LD_PRELOAD=" + own + ":/c"})
}

func TestScripts(t *testing.T) {
	withOld := shim.Environment{"A=1", "CUDACTX_SETTINGS=block", "LD_PRELOAD=/a:/old", "CUDACTX_SYNC="}
	withNew := shim.Environment{"A=1", "CUDACTX_SETTINGS=spin", "LD_PRELOAD=/a:/c"}
	replacing := launch.Between(withOld, withNew)
	removing := launch.Between(withNew, shim.Environment{"A=1", "LD_PRELOAD=/a"})
	odd := launch.Between(nil, shim.Environment{"CUDACTX_SETTINGS=spin", `LD_PRELOAD=/["$\{`})
	foreign := launch.Between(nil, shim.Environment{"CUDACTX_SETTINGS=spin", "LD_PRELOAD=/é"})
	for _, c := range []struct {
		format  launch.Format
		changes []launch.Change
		want    string
	}{
		{launch.Shell, []launch.Change{{}}, ""},
		{launch.Shell, []launch.Change{replacing}, "export CUDACTX_SETTINGS='spin';|export LD_PRELOAD='/a:/c';|unset CUDACTX_SYNC;"},
		{launch.Shell, []launch.Change{launch.Between(withNew, withNew)}, "export CUDACTX_SETTINGS='spin';|export LD_PRELOAD='/a:/c';"},
		{launch.Slurm, []launch.Change{removing}, "export LD_PRELOAD=/a|unset CUDACTX_SETTINGS"},
		{launch.Slurm, []launch.Change{toPreload("'$a b\xff")}, "export CUDACTX_SETTINGS=spin|export LD_PRELOAD='$a b\xff:/c"},
		{launch.Slurm, []launch.Change{toPreload("/a\nexport B=1")}, ""},
		{launch.Slurm, []launch.Change{toPreload(strings.Repeat("/", 4096)), removing}, "export LD_PRELOAD=/a|unset CUDACTX_SETTINGS"},
		{launch.Modulefile, []launch.Change{toPreload("/a\n /b")}, `#%Module|append-path LD_PRELOAD "/c"|setenv CUDACTX_SETTINGS "spin"`},
		{launch.Modulefile, []launch.Change{replacing}, `#%Module|remove-path LD_PRELOAD "/old"|append-path LD_PRELOAD "/c"|setenv CUDACTX_SETTINGS "spin"|unsetenv CUDACTX_SYNC`},
		{launch.Modulefile, []launch.Change{removing}, `#%Module|remove-path LD_PRELOAD "/c"|unsetenv CUDACTX_SETTINGS`},
		{launch.Modulefile, []launch.Change{odd}, `#%Module|append-path LD_PRELOAD "/\[\"\$\\\{"|setenv CUDACTX_SETTINGS "spin"`},
		{launch.Modulefile, []launch.Change{foreign}, "#%Module"},
	} {
		Equal(t, c.format.String(), strings.Join(c.format.Script(c.changes...), "|"), c.want)
	}
}

func TestFormatNames(t *testing.T) {
	var format launch.Format
	Check(t, format.Set(" 'Slurm'\r\n"))
	Equal(t, "the format", format, launch.Slurm)
	WantText(t, format.Set("csh").Error(), "sh, slurm or modulefile")
	Equal(t, "the format after an error", format, launch.Slurm)
}

func TestALongMessageStaysOneLineForSlurm(t *testing.T) {
	line := launch.SlurmMessage(strings.Repeat("é", 3000))
	Equal(t, "the line", line, "print "+strings.Repeat("é", (launch.MaxSlurmLine-len("print "))/2))
}

func FuzzShell(f *testing.F) {
	for _, value := range []string{"", "/a b", `'; exit 1; '`, "\"$(exit)`exit`\\", "a\n\n", "\x1b[2J\r\t", "\xff\xc2", "é\u202e\ufffd!*%s"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if runtime.GOOS == "windows" || strings.ContainsRune(value, 0) {
			t.Skip("needs sh, and a value that an environment can hold")
		}
		value = value[:min(len(value), 64)] // the shell may start a process for each byte, and the fuzzer allows an input 10 s
		script := strings.Join(launch.Shell.Script(launch.Between(nil, shim.Environment{"VALUE=" + value})), "\n")
		actsOnTerminal := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
		if !utf8.ValidString(script) || strings.ContainsFunc(script, actsOnTerminal) {
			t.Errorf("%+q is not plain text", script)
		}
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `eval "$1"; printf %s "$VALUE"`, "sh", script)
		Equal(t, script, string(Must(cmd.Output())(t)), value)
	})
}
