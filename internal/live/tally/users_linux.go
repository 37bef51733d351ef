package tally

import (
	"context"
	"maps"
	"os/exec"
	"strings"
	"time"

	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// userNames remembers the names of the users who have processes.
type userNames map[procfs.UserID]userName

type userName struct {
	name    string // "" if the lookup found none
	askedAt time.Time
}

// name returns the user's number where there is no name.
func (u userNames) name(id procfs.UserID) string {
	if name := u[id].name; name != "" {
		return name
	}
	return id.String()
}

// update looks up those of the users that it does not know, and forgets all others.
// It asks getent, since Go without cgo reads only /etc/passwd, and clusters keep their users in LDAP.
func (u userNames) update(users map[procfs.UserID]bool, now time.Time) {
	const (
		timeout    = 2 * time.Second // with a directory server that is down
		retryAfter = time.Minute
	)
	maps.DeleteFunc(u, func(id procfs.UserID, _ userName) bool { return !users[id] })
	asked := map[string]procfs.UserID{}
	arguments := []string{"passwd"}
	for id := range users {
		if known, found := u[id]; !found || known.name == "" && now.Sub(known.askedAt) > retryAfter {
			u[id], asked[id.String()], arguments = userName{askedAt: now}, id, append(arguments, id.String())
		}
	}
	if len(asked) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "getent", arguments...)
	cmd.WaitDelay = timeout
	output, _ := cmd.Output() // it fails if any is unknown, and prints the others
	for line := range strings.Lines(string(output)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 {
			if id, found := asked[fields[2]]; found {
				u[id] = userName{name: live.BoundedName(fields[0])}
			}
		}
	}
}
