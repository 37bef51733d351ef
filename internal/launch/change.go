package launch

import (
	"os"
	"slices"
	"strings"

	"github.com/cudactx/cudactx/internal/shim"
)

// Change is what a process that is running already, such as a shell, must do to its environment
// to get a new environment. The zero value does nothing.
type Change struct{ from, to shim.Environment }

// Variable is one entry of an environment.
type Variable struct{ Name, Value string }

// ChangeTo returns the change from this process's environment, which is taken to be its parent's.
func ChangeTo(environ shim.Environment) Change { return Change{os.Environ(), environ} }

// givesShim reports whether programs get the shim after the change.
func (c Change) givesShim() bool { return c.to.Get(shim.SettingsVariable) != "" }

// Set returns the variables to set. The two that give the shim are listed even if they have
// their values already, so that the list does not depend on whether it was applied before.
func (c Change) Set() (variables []Variable) {
	for _, name := range names(c.to) {
		givesShim := c.givesShim() && (name == shim.PreloadVariable || name == shim.SettingsVariable)
		if value := c.to.Get(name); givesShim || value != c.from.Get(name) {
			variables = append(variables, Variable{name, value})
		}
	}
	return variables
}

// Unset returns the names of the variables to remove.
func (c Change) Unset() []string {
	kept := names(c.to)
	return slices.DeleteFunc(names(c.from), func(name string) bool { return slices.Contains(kept, name) })
}

// names returns the names of an environment's variables, sorted.
func names(environ shim.Environment) (all []string) {
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		all = append(all, name)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}
