package shim

import (
	"os"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/internal/usertext"
)

// DisableVariable names the environment variable that turns cudactx off for a job.
const DisableVariable = "CUDACTX_DISABLE"

// Disables says whether a value of [DisableVariable] turns cudactx off. Any does that is no
// spelling of false, so that a slip in an emergency still works. The shim and the Python module
// read it alike: tests hold all three to testdata/off_switch.json.
func Disables(value string) bool {
	text, _, _ := strings.Cut(value, "#") // as an env file leaves a note
	word := usertext.Word(text)
	return !slices.Contains([]string{"", "0", "f", "false", "n", "no", "off"}, word)
}

// Disabled says whether this process's environment turns cudactx off.
func Disabled() bool { return Disables(os.Getenv(DisableVariable)) }

// DisableInherited turns off the shim that this process would load with the driver, if there is one.
func DisableInherited() error {
	if os.Getenv(CopyVariable) == "" {
		return nil
	}
	return os.Setenv(DisableVariable, "1")
}
