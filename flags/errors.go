package flags

import "fmt"

// PolicyError is the type of every error from this package: text or a value that
// is no mode, selector or policy, or a selector that does not fit the devices.
type PolicyError struct {
	// Selector is the text of the selector that matches no device, or too many.
	// It is empty if the mistake does not depend on the devices.
	Selector string

	message string
}

// Error names the mistake, and how to fix it.
func (e *PolicyError) Error() string { return e.message }

func errorf(format string, args ...any) error {
	return &PolicyError{message: fmt.Sprintf(format, args...)}
}
