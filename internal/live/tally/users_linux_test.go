package tally

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cudactx/cudactx/internal/live/procfs"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestUsersAreNamedByTheSystemsLookup(t *testing.T) {
	dir := t.TempDir()
	Place(t, []byte("#!/bin/sh\necho \"$@\" >>"+dir+"/asked; printf 'ada\\033:*:70001:1::/:\\nstranger:*:5:5::/:\\n'; exit 2\n"), dir, "getent")
	t.Setenv("PATH", dir)
	names := userNames{}
	for range 3 {
		names.update(map[procfs.UserID]bool{70001: true, 70002: true}, time.Time{})
	}
	Equal(t, "names", fmt.Sprintln(names.name(70001), names.name(70002), names.name(5)), `ada\x1b 70002 5`+"\n")
	Equal(t, "lookups", strings.Count(string(Must(os.ReadFile(dir+"/asked"))(t)), "\n"), 1)
	names.update(nil, time.Time{})
	Equal(t, "names kept of users with no process", len(names), 0)
}
