package exporter

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/shim/counters"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestAddresses(t *testing.T) {
	for text, want := range map[string]Address{
		"9100": "127.0.0.1:9100", "' 9100 '\r\n": "127.0.0.1:9100", ":9100": ":9100", "[::1]:0": "[::1]:0", "node7:80": "node7:80",
		"": "", "node7": "", "::1": "", "node7:http": "", "-1": "", "127.0.0.1:": "",
	} {
		var a Address
		WantFailureIf(t, want == "", text, a.Set(text))
		Equal(t, text, a, want)
	}
}

func scan(saved map[live.Owner]float64) *live.Snapshot {
	return &live.Snapshot{Length: 10 * time.Second, SavedBy: saved}
}

func (t *totals) text() string {
	var out strings.Builder
	t.write(&out)
	return out.String()
}

func TestAUsersTotalOutlivesItsJobs(t *testing.T) {
	first, second, none := live.Owner{User: "ada", Job: "1"}, live.Owner{User: "ada", Job: `"2\`}, live.Owner{User: "ada"}
	totals, now := newTotals(), time.Now()
	totals.add(&live.Snapshot{Processes: []live.Process{{Owner: first}}}, now)
	WantText(t, totals.text(), `{user="ada"} 0`, `{user="ada",job_id="1"} 0`)
	totals.add(scan(map[live.Owner]float64{first: 1, second: 0.5, none: 2}), now)
	totals.add(scan(map[live.Owner]float64{second: 0.5}), now.Add(jobRetention))
	WantText(t, totals.text(), "\n"+`cudactx_saved_core_seconds_total{user="ada"} 40`+"\n",
		`cudactx_job_saved_core_seconds_total{user="ada",job_id="1"} 10`, `{user="ada",job_id="\"2\\"} 10`)
	totals.add(scan(nil), now.Add(jobRetention+time.Second))
	Equal(t, "the jobs left, and the user's total", fmt.Sprint(len(totals.byJob), totals.byJob[second].saved, totals.byUser), "1 10 map[ada:40]")
}

func TestSeriesAreBounded(t *testing.T) {
	const count = 3 * maxJobs
	totals, now := newTotals(), time.Now()
	steady := live.Owner{User: "steady", Job: "long"}
	for i := 0; i < count; i += 100 {
		saved := map[live.Owner]float64{steady: 1}
		for j := range 100 {
			saved[live.Owner{User: strconv.Itoa(i + j), Job: "short"}] = 1
		}
		totals.add(scan(saved), now.Add(time.Duration(i)))
	}
	var sum float64
	for _, saved := range totals.byUser {
		sum += saved
	}
	Equal(t, "series", fmt.Sprint(len(totals.byUser), len(totals.byJob)), fmt.Sprint(maxUsers+1, maxJobs))
	Equal(t, "the sum over users, and the job that goes on", fmt.Sprint(sum, totals.byJob[steady].saved), fmt.Sprint(10*(count+count/100), 10*count/100))

	var s live.Snapshot
	for pid := range live.PID(2 * maxProcesses) {
		s.Processes = append(s.Processes, live.Process{PID: pid, Owner: live.Owner{User: "crowd"}, Command: []string{"a"}})
	}
	s.Processes[2*maxProcesses-1].User = "modest"
	text := string(metricsText(&findings{&s, newTotals(), now}, 0, view{}))
	Equal(t, "processes", strings.Count(text, "cudactx_process_info{"), maxProcesses)
	WantText(t, text, `user="modest"`, fmt.Sprint("cudactx_omitted_processes ", maxProcesses))
}

func TestManyScrapesShareOneText(t *testing.T) {
	l := newLatest()
	var made atomic.Int32
	var scrapes sync.WaitGroup
	for range 100 { // which wait for the first scan
		scrapes.Go(func() {
			answer := httptest.NewRecorder()
			l.ServeHTTP(answer, httptest.NewRequest("GET", "/metrics", nil))
			Equal(t, "the answer", answer.Body.String(), "text")
		})
	}
	l.publish(func() []byte { made.Add(1); return []byte("text") })
	scrapes.Wait()
	Equal(t, "texts made", made.Load(), 1)
}

func TestAnAnonymousViewNamesNobody(t *testing.T) {
	ada, bo := live.Owner{User: "ada", Job: "thesis"}, live.Owner{User: "bob"}
	s := scan(map[live.Owner]float64{ada: 1, bo: 2})
	s.Processes = []live.Process{
		{PID: 4242, Owner: ada, Command: []string{"train"}, State: counters.Sleeping, Waiting: time.Minute},
		{PID: 4243, Owner: ada, Command: []string{"train"}, State: counters.Idle, Helper: true},
	}
	f := &findings{snapshot: s, totals: newTotals()}
	f.totals.add(s, time.Now())
	named, anonymous := string(metricsText(f, 0, view{})), string(metricsText(f, 0, view{anonymous: true}))
	for _, name := range []string{`"ada"`, `"bob"`, "thesis", "train", "4242"} {
		WantText(t, named, name)
		WantNoText(t, anonymous, name)
	}
	WantText(t, anonymous, `cudactx_saved_core_seconds_total{user=":all"} 30`, "cudactx_longest_wait_seconds 60", "cudactx_anonymous 1\n",
		`cudactx_processes{state="sleeping"} 1`, `cudactx_processes{state="idle"} 0`)
}

func TestAFailedScanIsLoggedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scans, logged, l := 0, make(chan error, 10), newLatest()
		everyOtherFails := func() (*live.Snapshot, error) {
			if scans++; scans%2 == 1 {
				return nil, errors.New("too many open files")
			}
			return scan(map[live.Owner]float64{{User: "ada"}: 1}), nil
		}
		go scanUntilDone(t.Context(), everyOtherFails, l, Options{Interval: time.Second, IgnoreHidepid: true, OnFailure: func(err error) { logged <- err }})
		afterNextScan := func() string {
			time.Sleep(time.Second)
			synctest.Wait()
			return string((*l.text.Load())())
		}
		WantText(t, afterNextScan(), "cudactx_scan_failures_total 1\n")
		WantText(t, afterNextScan(), "cudactx_scan_failures_total 1\n", `{user="ada"} 10`)
		WantText(t, afterNextScan(), "cudactx_scan_failures_total 2\n", `{user="ada"} 10`)
		Equal(t, "failures logged", len(logged), 2)
		WantText(t, (<-logged).Error(), "a scan failed: too many open files")
	})
}

// pipes is a listener whose connections have no buffer, and keep to a made-up clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if connection, open := <-p; open {
		return connection, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return new(net.TCPAddr) }

// servePipes returns a function that connects to a server, and sends it a text.
func servePipes(t *testing.T) (connect func(text string) net.Conn) {
	l, listener := newLatest(), make(pipes)
	l.publish(func() []byte { return []byte("metrics") })
	server := newServer(t.Context(), l)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { Check(t, server.Close()); time.Sleep(time.Second) }) // a connection may linger for half of that
	return func(text string) net.Conn {
		client, end := net.Pipe()
		listener <- end
		if text != "" {
			Must(io.WriteString(client, text))(t)
		}
		synctest.Wait()
		return client
	}
}

const request = "GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n"

// isOpen does not wait.
func isOpen(client net.Conn) bool { return client.SetDeadline(time.Time{}) == nil }

func TestClientsThatStallHoldUpNoScrape(t *testing.T) {
	for name, sent := range map[string]string{"silent": "", "half a request": request[:20], "not reading": request} {
		synctest.Test(t, func(t *testing.T) {
			connect, began := servePipes(t), time.Now()
			var stalled []net.Conn
			for range 600 {
				stalled = append(stalled, connect(sent))
			}
			scrape := connect(request)
			for range maxConnections - 1 {
				stalled = append(stalled, connect(sent))
			}
			WantText(t, string(Must(io.ReadAll(scrape))(t)), "200 OK", "Connection: close", "metrics")
			Equal(t, name+": the scrape's delay", time.Since(began), 0)
			if open := len(slices.DeleteFunc(stalled, func(c net.Conn) bool { return !isOpen(c) })); open > maxConnections {
				t.Errorf("%s: %d connections are open", name, open)
			}
		})
	}
}

func TestAClientThatStallsIsDroppedInTime(t *testing.T) {
	for sent, timeout := range map[string]time.Duration{"": readTimeout, request: writeTimeout} {
		synctest.Test(t, func(t *testing.T) {
			client := servePipes(t)(sent)
			time.Sleep(timeout - time.Second)
			Equal(t, fmt.Sprint("open before ", timeout), isOpen(client), true)
			time.Sleep(2 * time.Second)
			Equal(t, fmt.Sprint("open after ", timeout), isOpen(client), false)
		})
	}
}
