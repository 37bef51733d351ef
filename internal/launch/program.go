package launch

import (
	"errors"
	"fmt"
	"regexp"
)

// ErrNotFound marks a program, or a script's interpreter, that does not exist. A shell
// exits with 127 for that, and with 126 for a program that cannot be run.
var ErrNotFound = errors.New("not found")

// assignment matches NAME=value, which a shell takes for a variable and not for a program.
var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

func notFound(name string) error {
	if assignment.MatchString(name) {
		return fmt.Errorf("the program %q was %w; to set a variable, put it before \"cudactx\", or put \"env\" before it", name, ErrNotFound)
	}
	return fmt.Errorf("the program %q was %w", name, ErrNotFound)
}
