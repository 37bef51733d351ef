// Package node turns the shim on for every program of a machine, by one line in /etc/ld.so.preload.
//
// That file can disable a machine. So the shim's files are tried on a child before the line names them,
// every file is replaced whole, and each step leaves a node that works if the next one never comes.
package node

import (
	"strings"

	"github.com/cudactx/cudactx/internal/shim"
)

// Dir holds the node's own copy of the shim's files, which no package manager touches. Security
// modules let most confined programs load from /usr/lib. Configurations name this path, so it must not change.
const Dir shim.Dir = "/usr/lib/cudactx/node"

// Status is the state of the switch. It is a part of the command's JSON, so do not rename or remove these fields.
type Status struct {
	// On says that the preload file has the line, and Works that programs then get the shim.
	On    bool `json:"on"`
	Works bool `json:"works"`
	// Policy is empty for the default. Its rules name devices by their UUIDs.
	Policy  string `json:"policy"`
	Queries string `json:"queries,omitempty"`
	// Release is the version of the command that wrote the files.
	Release string `json:"release,omitempty"`
	// Problem says why it does not work, if it is on.
	Problem string `json:"problem,omitempty"`
}

// releaseWord starts a word of the settings file that only Status reads, and that the shim ignores.
// With it in the same file as the policy, no interruption can leave the two at odds.
const releaseWord = "release="

// storedText returns the content of the settings file. Every later release must be able to read it.
func storedText(settings shim.Settings, release string) string {
	return settings.String() + "\n" + releaseWord + release + "\n"
}

// describeStored returns the status of a node that is on, as far as its settings file tells.
func describeStored(text string) Status {
	settings := shim.ParseSettings(text)
	status := Status{On: true, Policy: policyText(settings.Modes), Queries: settings.Queries.String()}
	for line := range strings.Lines(text) {
		if release, found := strings.CutPrefix(line, releaseWord); found {
			status.Release = strings.TrimSpace(release)
		}
	}
	return status
}

// policyText returns text that --sync reads as the same modes. The shim keeps no UUID's "GPU-" or "MIG-".
func policyText(modes *shim.Modes) string {
	if modes == nil {
		return ""
	}
	words := strings.Split(shim.Settings{Modes: modes}.String(), ",")
	for i, rule := range modes.Rules {
		if word := words[1+i]; rule.UUID != "" {
			words[1+i] = strings.Join([]string{word[:8], word[8:12], word[12:16], word[16:20], word[20:]}, "-")
		}
	}
	return strings.Join(words, ",")
}
