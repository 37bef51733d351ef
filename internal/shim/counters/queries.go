package counters

import (
	"fmt"

	"github.com/cudactx/cudactx/internal/usertext"
)

// Queries says whether a thread that does nothing but query sleeps between its queries.
// It has the values of enum queries in native/settings/mode.h.
type Queries uint8

// The choices. The zero value asks for nothing.
const (
	QueriesSpin Queries = iota + 1
	QueriesSleep
)

func (q Queries) String() string {
	switch q {
	case QueriesSpin:
		return "spin"
	case QueriesSleep:
		return "sleep"
	default:
		return ""
	}
}

// Set reads the value of the flag --queries.
func (q *Queries) Set(text string) error {
	for _, choice := range []Queries{QueriesSleep, QueriesSpin} {
		if usertext.Word(text) == choice.String() {
			*q = choice
			return nil
		}
	}
	return fmt.Errorf("want %s or %s", QueriesSleep, QueriesSpin)
}

// QueriesInForce returns the process's own choice, or the one that "cudactx set" has made since.
// Queries sleep only on a device whose waits do.
func (p *Page) QueriesInForce() Queries {
	for _, choice := range []Queries{p.RequestedQueries, p.OwnQueries} {
		if choice == QueriesSpin || choice == QueriesSleep {
			return choice
		}
	}
	return QueriesSpin
}
