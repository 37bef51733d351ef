package live

import "fmt"

// Unseen counts the processes that a scan could not look into. Any of them may be using a GPU.
type Unseen struct {
	// Refused counts the processes that the reader may not inspect.
	Refused int
	// Hidden says that /proc does not even list other users' processes to the reader.
	Hidden bool
	// Hint says how to get the rights to see both kinds. It is written to follow a semicolon.
	Hint string
	// Unreadable counts the processes that gave no answer in time, or one that made no sense.
	Unreadable int
}

// Sentences says what is missing and why, or nothing if all was seen.
func (u Unseen) Sentences() (all []string) {
	if u.Refused > 0 {
		all = append(all, fmt.Sprintf("You were refused a look into %s, which may or may not use a GPU; %s.", processCount(u.Refused), u.Hint))
	}
	if u.Hidden {
		all = append(all, fmt.Sprintf("/proc is mounted with hidepid, so other users' processes cannot even be counted; %s.", u.Hint))
	}
	if u.Unreadable > 0 {
		all = append(all, fmt.Sprintf("%s could not be read, as happens when one is stuck in the kernel.", processCount(u.Unreadable)))
	}
	return all
}

func processCount(count int) string {
	if count == 1 {
		return "1 process"
	}
	return fmt.Sprintf("%d processes", count)
}
