package flags

import (
	"fmt"
	"slices"
	"strings"
)

// Device is what selectors see of a GPU.
type Device struct {
	// Ordinal is the driver's number, after CUDA_VISIBLE_DEVICES.
	Ordinal int
	// Name is the product name, such as "NVIDIA H100 80GB HBM3".
	Name string
	// UUID starts with "GPU-" or "MIG-". It is empty for a broken device that
	// would not identify itself.
	UUID string
	// PCIAddress is in the driver's spelling, such as "0000:3B:00.0".
	PCIAddress string
	// Integrated is true for a GPU that shares the host's memory.
	Integrated bool
	// ComputeMajor and ComputeMinor are the compute capability, or 0 if it is not known.
	ComputeMajor, ComputeMinor int
}

// Selector picks devices. The zero value picks none.
type Selector struct{ terms []term }

// ParseSelector reads one selector or a comma-separated list of them: an ordinal
// (1, cuda:1), a range (0-3), a UUID or a unique prefix of one (GPU-8f3a,
// MIG-77c1), a PCI address (0000:3b:00.0), name: and a glob (name:*H100*),
// a compute capability (sm_90, or sm_90+ for that or later), integrated, or all (*).
// Other tools' spellings work where they have one meaning, such as cuda:all, /gpu:1,
// compute_90, or a UUID without "GPU-".
//
//   - Ordinals count from 0 after CUDA_VISIBLE_DEVICES. They may differ from nvidia-smi's,
//     whose "GPU 1" is therefore refused. A range may reach past the last device.
//   - A UUID without its "GPU-" or "MIG-" needs eight digits or more, and must not look like
//     a range. A prefix that matches two devices is an error.
//   - An address means every MIG instance of that card. Without a domain, it is in domain 0.
//   - A name is matched whole, ignoring case and spaces, so name:H100 misses "NVIDIA H100
//     80GB HBM3". The glob has *, ?, [...] and [!...], and cannot hold a comma, a semicolon,
//     an equals sign or a quote.
//   - A capability is written as for nvcc, so 12.0 is sm_120. A number that would match every
//     GPU or none, such as sm_12+ or sm_860, is an error, and so is a family such as sm_100f.
func ParseSelector(text string) (Selector, error) {
	text, err := unwrap(text)
	if err != nil {
		return Selector{}, err
	}
	var selector Selector
	// A shell loop that joins ordinals leaves a comma at the end.
	for word := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		t, err := parseTerm(strings.TrimSpace(word))
		if err != nil {
			return Selector{}, err
		}
		selector.terms = append(selector.terms, t)
	}
	return selector, nil
}

// Ordinal returns the selector of one device. For a negative ordinal it is the
// zero value.
func Ordinal(ordinal int) Selector {
	if ordinal < 0 {
		return Selector{}
	}
	return Selector{[]term{rangeTerm(int64(ordinal), int64(ordinal))}}
}

// String returns the text that [ParseSelector] reads.
func (s Selector) String() string {
	words := make([]string, len(s.terms))
	for i, t := range s.terms {
		words[i] = t.text
	}
	return strings.Join(words, ",")
}

// Select returns the devices that s picks, in the order given.
//
// An ordinal, range, UUID or address that matches no device, or a UUID prefix
// that matches two, is an error that lists the devices. A pattern may match
// none, and so may a UUID or address while some device is unidentified.
func (s Selector) Select(devices []Device) ([]Device, error) {
	if err := s.check(devices); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return !s.matches(d) }), nil
}

// Candidates is [Selector.Select] for choosing one device. It reads s as a list of
// preferences, so "2,sm_90+,all" gives device 2, then the others of compute capability
// 9.0 or later, and then the rest. It is an error if s picks no device at all.
func (s Selector) Candidates(devices []Device) ([]Device, error) {
	candidates, err := s.Select(devices)
	if err != nil {
		return nil, err
	}
	if len(candidates) == 0 {
		return nil, noMatch(s.String(), devices)
	}
	slices.SortStableFunc(candidates, func(a, b Device) int { return s.firstMatch(a) - s.firstMatch(b) })
	return candidates, nil
}

// firstMatch returns the index of the first term that picks d, or -1.
func (s Selector) firstMatch(d Device) int {
	return slices.IndexFunc(s.terms, func(t term) bool { return t.matches(d) })
}

func (s Selector) matches(d Device) bool { return s.firstMatch(d) >= 0 }

func (s Selector) check(devices []Device) error {
	for _, t := range s.terms {
		if err := t.check(devices); err != nil {
			return err
		}
	}
	return nil
}

// check reports a term that names a device which is not there, or is ambiguous.
func (t term) check(devices []Device) error {
	if t.kind == byPattern {
		return nil
	}
	matched, unidentified := 0, false
	for _, d := range devices {
		if t.matches(d) {
			matched++
		}
		unidentified = unidentified || d.UUID == ""
	}
	switch {
	case matched == 0 && (t.kind == byOrdinal || !unidentified):
		return noMatch(t.text, devices)
	case matched > 1 && t.kind == byUUID:
		return &PolicyError{t.text, fmt.Sprintf("selector %s matches %d devices, so write more of the UUID; %s",
			quote(t.text), matched, describe(devices))}
	}
	return nil
}

func noMatch(selector string, devices []Device) error {
	return &PolicyError{selector, fmt.Sprintf("selector %s matches no device; %s", quote(selector), describe(devices))}
}

func describe(devices []Device) string {
	if len(devices) == 0 {
		return "there are no devices"
	}
	var list strings.Builder
	list.WriteString("the devices are:")
	for _, d := range devices {
		fmt.Fprintf(&list, "\n  %d: %q, UUID %q, address %q", d.Ordinal, d.Name, d.UUID, d.PCIAddress)
		if d.ComputeMajor > 0 {
			fmt.Fprintf(&list, ", sm_%d%d", d.ComputeMajor, d.ComputeMinor)
		}
	}
	return list.String()
}
