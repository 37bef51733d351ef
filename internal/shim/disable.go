package shim

import (
	"os"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/internal/usertext"
)

// DisableVariable names the environment variable that turns cudactx off for a job.
const DisableVariable = "CUDACTX_DISABLE"

// Disables says whether a value of [DisableVariable] turns cudactx off. Any value does unless it
// spells false, so that a slip in an emergency still works. The shim and the Python module
// read it in the same way: tests hold all three to testdata/off_switch.json.
func Disables(value string) bool {
	text, _, _ := strings.Cut(value, "#") // as an env file leaves a note
	word := usertext.Word(text)
	return !slices.Contains([]string{"", "0", "f", "false", "n", "no", "off"}, word)
}

// Disabled says whether this process's environment turns cudactx off.
func Disabled() bool { return Disables(os.Getenv(DisableVariable)) }

// DisableForNow keeps a preloaded shim from joining a driver that this process loads before it calls restore.
func DisableForNow() (restore func()) {
	before := os.Getenv(DisableVariable)
	_ = os.Setenv(DisableVariable, "1") // it fails only for a bad name
	return func() { _ = os.Setenv(DisableVariable, before) }
}
