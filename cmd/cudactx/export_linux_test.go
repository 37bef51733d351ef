package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/cgroup"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// jobOr returns the job that ps finds for a process with a scheduler's variable: that, unless the tests run in a container or a unit.
func jobOr(fromVariable string) string {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	return cgroup.Parse(string(groups)).Job(func(...string) string { return fromVariable })
}

// startExporter returns the exporter's address, and the rest of what it logs.
func startExporter(t *testing.T, cmd *exec.Cmd) (url string, log io.Reader) {
	lines := bufio.NewReader(Must(cmd.StderrPipe())(t))
	Check(t, cmd.Start())
	url = strings.TrimSpace(strings.TrimPrefix(Must(lines.ReadString('\n'))(t), "cudactx: serving "))
	WantText(t, url, "http://127.0.0.1:")
	return url, lines
}

func scrapeOf(t *testing.T, url string) string {
	response := Must(http.Get(url))(t)
	defer func() { _ = response.Body.Close() }()
	return string(Must(io.ReadAll(response.Body))(t))
}

// The first process of a PID namespace stands for the machine's, and starts a job and the exporter.
func (s shell) testExportWithHidepid(t *testing.T) {
	const apart = "unshare --mount --pid --fork --kill-child "
	s.needs(t, apart+"mount -t proc -o hidepid=2 proc /proc")
	Place(t, []byte(`mount -t proc -o hidepid=$1 proc /proc; shift; mkfifo input; cudactx run scenario job hangs <>input >/dev/null &
"$@" --listen 0 --interval 50ms; true`), s.dir, "node")
	for words, named := range map[string]bool{
		"0 cudactx export": true, "1 cudactx export": false, "2 cudactx export": false, "2 cudactx export --ignore-hidepid": true,
		"2 unshare --mount-proc cudactx export": false, // with a /proc of its own, as in a container
	} {
		t.Run(words, func(t *testing.T) {
			cmd := s.command(t, "rm -f input; exec "+apart+"sh node "+words)
			url, _ := startExporter(t, cmd)
			t.Cleanup(func() { _ = cmd.Wait() })
			var text string
			Eventually(t, "the job's state", func() bool {
				text = scrapeOf(t, url)
				return strings.Contains(text, `cudactx_processes{state="sleeping"} 1`)
			})
			for _, label := range []string{`pid="`, `user="root"`, `command="`} {
				WantTextIf(t, named, text, label)
			}
		})
	}
}

func (s shell) testExport(t *testing.T) {
	cmd := s.command(t, "exec cudactx export --listen 0 --interval 50ms")
	url, log := startExporter(t, cmd)
	scrape := func() string { return scrapeOf(t, url) }
	WantText(t, scrape(), "# TYPE cudactx_saved_core_seconds_total counter")

	began := time.Now()
	pid := s.start(t, 1, "SLURM_JOB_ID=export-test cudactx run scenario job hangs 0 --token SECRET")[0]
	var total float64
	rises := func() string {
		text, before := scrape(), total
		if _, rest, found := strings.Cut(text, `job_id="`+jobOr("export-test")+`"} `); found {
			Must(fmt.Sscan(rest, &total))(t)
		}
		AtLeast(t, "the total, against the earlier one", total, before)
		WantNoText(t, text, "SECRET")
		return text
	}
	Eventually(t, "half a core-second saved", func() bool { rises(); return total > 0.5 })
	Check(t, syscall.Kill(Must(strconv.Atoi(pid))(t), syscall.SIGKILL))
	Eventually(t, "the end of the process", func() bool { return !strings.Contains(rises(), `pid="`+pid+`"`) })
	WantText(t, rises(), `job_id="`+jobOr("export-test")+`"} `)
	if jobOr("") == "" { // otherwise other processes add to the same job
		AtMost(t, "the core-seconds saved", total, time.Since(began).Seconds())
	}

	address := strings.TrimSuffix(strings.TrimPrefix(url, "http://"), "/metrics")
	WantText(t, s.run(t, "cudactx export --listen "+address), "cannot listen on "+address, "already in use", "=> 1")
	Check(t, cmd.Process.Signal(syscall.SIGTERM))
	Equal(t, "what else it printed", string(Must(io.ReadAll(log))(t)), "")
	Check(t, cmd.Wait())
}
