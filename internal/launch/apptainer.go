package launch

// Apptainer passes LD_PRELOAD into its containers, where the system loader complains in every
// process unless the shim's files are there too. APPTAINER_BIND would put them there, but it stops
// "apptainer --writable", and every container on a node that lacks them. So the files are kept in
// the home, which Apptainer shares, and are bound only where its command line shows that to be safe.

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/internal/shim"
)

var apptainerNames = []string{"apptainer", "singularity"}

// writableFlag matches --writable, and -w alone or among other letters.
var writableFlag = regexp.MustCompile(`^(--writable(=.*)?|-[a-zA-Z]*w[a-zA-Z]*)$`)

// hiddenFromApptainer reports whether a job here can start Apptainer, and its containers would lack dir.
func hiddenFromApptainer(dir shim.Dir) bool {
	home, err := filepath.EvalSymlinks(os.Getenv("HOME"))
	if err != nil || strings.HasPrefix(string(dir), home+"/") {
		return false
	}
	return slices.ContainsFunc(apptainerNames, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
}

// BindForApptainer returns a program's command line. If it starts an Apptainer container, an option is
// added that binds the files which environ preloads.
func BindForApptainer(words []string, environ shim.Environment) []string {
	dir, found := environ.Preloaded()
	if !found || strings.Contains(string(dir), ",") || !slices.Contains(apptainerNames, filepath.Base(words[0])) {
		return words
	}
	if slices.ContainsFunc(words, writableFlag.MatchString) || environ.Get("APPTAINER_WRITABLE")+environ.Get("SINGULARITY_WRITABLE") != "" {
		return words
	}
	action := 1 + slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })
	if !slices.Contains([]string{"exec", "run", "shell"}, words[action]) {
		return words
	}
	return slices.Insert(slices.Clone(words), action+1, "--bind", string(dir)+":"+string(dir)+":ro")
}
