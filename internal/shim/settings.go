package shim

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/shim/control"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// SettingsVariable names the environment variable that holds the text of [Settings].
const SettingsVariable = "CUDACTX_SETTINGS"

// MaxRules is how many rules the shim reads.
const MaxRules = 255

// Settings is what the shim is asked for. Its text is words between commas, which native/settings/settings.c
// reads too. Nodes store that text, and other releases read it, so a word must never change its meaning.
type Settings struct {
	// Modes is nil if nobody gave a policy. Every device then has the default, which is adaptive
	// unless the program chooses block, and which gives way to a manager's policy.
	Modes   *Modes
	Queries counters.Queries
	// Report has each process print its waits at exit.
	Report bool
	// FullCommand puts the whole command line into that report, and not only the program and its script.
	FullCommand bool
	// FlagOnly sets the driver's blocking flag, and leaves the waits to the driver.
	FlagOnly bool
	// IgnoresSync keeps the shim from reading CUDACTX_SYNC, in which a bare mode otherwise replaces Modes.
	IgnoresSync bool
}

// Modes is a policy whose selectors have been resolved.
type Modes struct {
	// Fallback is for the devices that no rule names.
	Fallback flags.Mode
	// Rules holds at most [MaxRules]. The last one that names a device wins.
	Rules []Rule
}

// Rule gives one device a mode.
type Rule struct {
	// UUID has the form in [flags.Device]. If it is empty, Ordinal names the device, as the process sees it.
	UUID    string
	Ordinal int
	Mode    flags.Mode
}

// noSettings is the text that asks for nothing. It is a word, so that a variable which holds it is not empty.
const noSettings = "default"

// switchWord is a word that turns a field of Settings on.
type switchWord struct {
	word  string
	field *bool
}

func (s *Settings) switches() []switchWord {
	return []switchWord{{"report", &s.Report}, {"full-command", &s.FullCommand}, {"flag-only", &s.FlagOnly}, {"ignore-sync", &s.IgnoresSync}}
}

// String returns the text, which is never empty, and needs no quoting in a shell.
func (s Settings) String() string {
	var words []string
	if s.Modes != nil {
		words = append(words, s.Modes.Fallback.String())
		for _, rule := range s.Modes.Rules {
			words = append(words, rule.device()+"="+rule.Mode.String())
		}
	}
	if s.Queries != 0 {
		words = append(words, "queries="+s.Queries.String())
	}
	for _, candidate := range s.switches() {
		if *candidate.field {
			words = append(words, candidate.word)
		}
	}
	if len(words) == 0 {
		return noSettings
	}
	return strings.Join(words, ",")
}

// device returns the ordinal, or the UUID's 32 digits.
func (r Rule) device() string {
	if r.UUID == "" {
		return strconv.Itoa(r.Ordinal)
	}
	id, _ := control.ParseUUID(r.UUID) // with one that is bad, the rule names no device
	return hex.EncodeToString(id[:])
}

// ParseSettings reads the text as the shim does, and so ignores any word that it does not know.
// A rule's UUID comes back as "GPU-" and its digits.
func ParseSettings(text string) (s Settings) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) }) {
		s.read(word)
	}
	return s
}

func (s *Settings) read(word string) {
	for _, candidate := range s.switches() {
		*candidate.field = *candidate.field || word == candidate.word
	}
	for _, queries := range []counters.Queries{counters.QueriesSpin, counters.QueriesSleep} {
		if word == "queries="+queries.String() {
			s.Queries = queries
		}
	}
	if mode, ok := modeNamed(word); ok {
		s.Modes = &Modes{Fallback: mode}
	} else if rule, ok := parseRule(word); ok && s.Modes != nil && len(s.Modes.Rules) < MaxRules {
		s.Modes.Rules = append(s.Modes.Rules, rule)
	}
}

// modeNamed knows only each mode's own name, and none of the other spellings of a policy.
func modeNamed(name string) (flags.Mode, bool) {
	modes := []flags.Mode{flags.Keep, flags.Auto, flags.Spin, flags.Yield, flags.Block, flags.Adaptive}
	index := slices.IndexFunc(modes, func(mode flags.Mode) bool { return mode.String() == name })
	return modes[max(index, 0)], index >= 0
}

func parseRule(word string) (Rule, bool) {
	device, name, _ := strings.Cut(word, "=")
	mode, isMode := modeNamed(name)
	rule := Rule{UUID: "GPU-" + device, Mode: mode}
	if rule.device() != device {
		rule.UUID = ""
		rule.Ordinal, _ = strconv.Atoi(device)
	}
	return rule, isMode && rule.device() == device
}
