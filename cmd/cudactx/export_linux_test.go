package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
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

func (s shell) testExport(t *testing.T) {
	cmd := s.command(t, "exec cudactx export --listen 0 --interval 50ms")
	log := bufio.NewReader(Must(cmd.StderrPipe())(t))
	Check(t, cmd.Start())
	url := strings.TrimSpace(strings.TrimPrefix(Must(log.ReadString('\n'))(t), "cudactx: serving "))
	WantText(t, url, "http://127.0.0.1:")
	scrape := func() string {
		response := Must(http.Get(url))(t)
		defer func() { _ = response.Body.Close() }()
		return string(Must(io.ReadAll(response.Body))(t))
	}
	WantText(t, scrape(), "# TYPE cudactx_saved_core_seconds_total counter")

	began := time.Now()
	pid := s.start(t, 1, "SLURM_JOB_ID=export-test cudactx run scenario job hangs 0 --token SECRET")[0]
	var total float64
	rises := func() string {
		text, before := scrape(), total
		if _, rest, found := strings.Cut(text, `job_id="`+jobOr("export-test")+`"} `); found {
			Must(fmt.Sscan(rest, &total))(t)
		}
		Equal(t, "the total has not fallen, and no secret is served", total >= before && !strings.Contains(text, "SECRET"), true)
		return text
	}
	Eventually(t, "half a core-second saved", func() bool { rises(); return total > 0.5 })
	Check(t, syscall.Kill(Must(strconv.Atoi(pid))(t), syscall.SIGKILL))
	Eventually(t, "the end of the process", func() bool { return !strings.Contains(rises(), `pid="`+pid+`"`) })
	WantText(t, rises(), `job_id="`+jobOr("export-test")+`"} `)
	Equal(t, "no more is saved than time has passed", total < time.Since(began).Seconds() || jobOr("") != "", true)

	address := strings.TrimSuffix(strings.TrimPrefix(url, "http://"), "/metrics")
	WantText(t, s.run(t, "cudactx export --listen "+address), "cannot listen on "+address, "already in use", "=> 1")
	Check(t, cmd.Process.Signal(syscall.SIGTERM))
	Equal(t, "what else it printed", string(Must(io.ReadAll(log))(t)), "")
	Check(t, cmd.Wait())
}
