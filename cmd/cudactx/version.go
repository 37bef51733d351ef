package main

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// release is the version of this source. .ci/package reads it from this line.
const release = "0.1.0"

// archivedCommit is filled in by "git archive", as .gitattributes asks.
const archivedCommit = "$Format:%H$"

// linkedCommit is set with the linker's -X, by .ci/package.
var linkedCommit string

// pseudoVersion matches what the go command calls a commit without a tag.
var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})(\+dirty)?$`)

// newVersionCommand returns "cudactx version", which people try as often as --version.
func newVersionCommand(w world) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  noArguments,
		RunE:  func(*cobra.Command, []string) error { return w.showVersion() },
	}
}

func (w world) showVersion() error {
	return w.emit(func(out io.Writer) { fmt.Fprintln(out, "cudactx", version()) })
}

// version returns a text such as "v0.1.0+0123456789ab", with the commit after the plus sign.
func version() string {
	info, _ := debug.ReadBuildInfo()
	return versionOf(cmp.Or(info, new(debug.BuildInfo)))
}

// versionOf takes the commit from whichever record this way of building has left.
func versionOf(info *debug.BuildInfo) string {
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	commit := "unknown-commit"
	switch pseudo := pseudoVersion.FindStringSubmatch(info.Main.Version); {
	case linkedCommit != "":
		commit = linkedCommit
	case !strings.HasPrefix(archivedCommit, "$"):
		commit = fmt.Sprintf("%.12s", archivedCommit)
	case settings["vcs.revision"] != "": // built in a checkout
		commit = fmt.Sprintf("%.12s", settings["vcs.revision"])
		if settings["vcs.modified"] == "true" {
			commit += "-dirty"
		}
	case pseudo != nil: // installed by a commit or a branch
		commit = pseudo[1]
	case strings.HasPrefix(info.Main.Version, "v"): // installed by a tag, which names the commit
		return info.Main.Version
	}
	return "v" + release + "+" + commit
}
