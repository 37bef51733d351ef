package main

import (
	"runtime/debug"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestTheVersionNamesTheCommit(t *testing.T) {
	if !strings.HasPrefix(archivedCommit, "$") {
		t.Skip("this source came from an archive, whose commit comes first")
	}
	const commit = "0123456789abcdef0123456789abcdef01234567"
	checkout := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{{Key: "vcs.revision", Value: commit}, {Key: "vcs.modified", Value: modified}}
	}
	for want, info := range map[string]debug.BuildInfo{
		"v" + release + "+0123456789ab":       {Settings: checkout("false")},
		"v" + release + "+0123456789ab-dirty": {Settings: checkout("true")},
		"v" + release + "+ba9876543210":       {Main: debug.Module{Version: "v0.0.0-20260101000000-ba9876543210"}},
		"v1.2.3":                              {Main: debug.Module{Version: "v1.2.3"}},
		"v" + release + "+unknown-commit":     {Main: debug.Module{Version: "(devel)"}},
	} {
		Equal(t, "version", versionOf(&info), want)
	}
}
