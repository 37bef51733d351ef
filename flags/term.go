package flags

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

type termKind uint8

const (
	byOrdinal termKind = iota
	byUUID
	byAddress
	byPattern
)

// term is one entry of a selector list. Its text is never longer than what the
// user wrote, so that a policy within the size limit also prints within it.
type term struct {
	kind    termKind
	text    string
	matches func(Device) bool
}

const validSelectors = "a selector is an ordinal (1), a range (0-3), a UUID (GPU-8f3a), " +
	"a PCI address (0000:3b:00.0), name:GLOB, a compute capability (sm_90, sm_90+), integrated or all"

// deviceKey is how frameworks introduce one of CUDA's ordinals: cuda:1 in PyTorch,
// CUDA1 in llama.cpp, /device:GPU:1 in TensorFlow.
const deviceKey = `(?:cuda ?:? ?|/?(?:(?:physical_)?device:)?gpu ?: ?)`

var (
	allForm     = form(`^` + deviceKey + `?(all|\*)$`)
	ordinalForm = form(`^` + deviceKey + `?(\d+)(?: ?- ?` + deviceKey + `?(\d+))?$`)
	uuidForm    = form(`^(?:uuid ?: ?)?(gpu|mig)-([0-9a-f][0-9a-f-]{0,35})$`)
	// A UUID without its kind needs its whole first group, to be told from a typo.
	bareUUIDForm = form(`^(?:uuid ?: ?)?([0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f-]{0,27})?)$`)
	addressForm  = form(`^(?:pci[:@-])?(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([0-9a-f]{1,2})\.([0-7])$`)
	// The kernel log's Xid messages leave out the function.
	slotForm = form(`^(?:pci[:@-])?([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})$`)
	smiForm  = form(`^gpu ?(\d{1,4})$`)
)

// form compiles on first use, so that importing the package does nothing.
func form(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func parseTerm(word string) (term, error) {
	if strings.ContainsAny(word, ";=\r\n") {
		return term{}, errorf("%s is more than a selector; %s", quote(word), validSelectors)
	}
	word = strings.Join(strings.Fields(word), " ")
	if key, glob, ok := strings.Cut(word, ":"); ok && isNameKey(key) {
		return nameTerm(strings.TrimSpace(glob))
	}
	lower := strings.ToLower(word)
	switch lower {
	case "":
		return term{}, errorf("the selector is missing; %s", validSelectors)
	case "integrated":
		return term{byPattern, lower, func(d Device) bool { return d.Integrated }}, nil
	}
	if parts := allForm().FindStringSubmatch(lower); parts != nil {
		return term{byPattern, parts[1], func(Device) bool { return true }}, nil
	}
	if parts := ordinalForm().FindStringSubmatch(lower); parts != nil {
		return ordinalTerm(word, parts[1], parts[2])
	}
	if parts := uuidForm().FindStringSubmatch(lower); parts != nil {
		prefix := parts[1] + "-" + parts[2]
		return term{byUUID, strings.ToUpper(parts[1]) + "-" + parts[2], func(d Device) bool {
			return strings.HasPrefix(strings.ToLower(d.UUID), prefix)
		}}, nil
	}
	if parts := bareUUIDForm().FindStringSubmatch(lower); parts != nil {
		return bareUUIDTerm(lower, parts[1]), nil
	}
	if address, ok := parseAddress(lower); ok {
		return term{byAddress, lower, func(d Device) bool {
			actual, ok := parseAddress(strings.ToLower(d.PCIAddress))
			return ok && actual == address
		}}, nil
	}
	if parts := capabilityForm().FindStringSubmatch(lower); parts != nil {
		return capabilityTerm(lower, parts[1], parts[2], parts[3] != "")
	}
	if parts := bareCapabilityForm().FindStringSubmatch(lower); parts != nil {
		return term{}, errorf("unknown selector %s: for a compute capability, write \"sm_%s%s%s\"", quote(word), parts[1], parts[2], parts[3])
	}
	if parts := smiForm().FindStringSubmatch(lower); parts != nil {
		return term{}, errorf("unknown selector %s: that is how nvidia-smi counts, and CUDA may count otherwise; "+
			"write the UUID that nvidia-smi -L shows, or %s for CUDA's ordinal", quote(word), parts[1])
	}
	if guess, ok := closest(lower, []string{"all", "integrated"}); ok {
		return term{}, errorf("unknown selector %s: did you mean %q? (%s)", quote(word), guess, validSelectors)
	}
	return term{}, errorf("unknown selector %s; %s", quote(word), validSelectors)
}

func ordinalTerm(word, from, to string) (term, error) {
	if to == "" {
		to = from
	}
	first, firstErr := strconv.ParseInt(from, 10, 64)
	last, lastErr := strconv.ParseInt(to, 10, 64)
	if firstErr != nil || lastErr != nil {
		return term{}, errorf("selector %s is too large for an ordinal", quote(word))
	}
	if first > last {
		return term{}, errorf("range %s runs backwards: did you mean \"%d-%d\"?", quote(word), last, first)
	}
	return rangeTerm(first, last), nil
}

func rangeTerm(first, last int64) term {
	text := strconv.FormatInt(first, 10)
	if last > first {
		text += "-" + strconv.FormatInt(last, 10)
	}
	return term{byOrdinal, text, func(d Device) bool {
		return first <= int64(d.Ordinal) && int64(d.Ordinal) <= last
	}}
}

// bareUUIDTerm matches a GPU or a MIG instance, with or without the dashes.
func bareUUIDTerm(text, digits string) term {
	prefix := strings.ReplaceAll(digits, "-", "")
	return term{byUUID, text, func(d Device) bool {
		_, actual, _ := strings.Cut(strings.ToLower(d.UUID), "-")
		return strings.HasPrefix(strings.ReplaceAll(actual, "-", ""), prefix)
	}}
}

// pciAddress is domain, bus, device and function.
type pciAddress [4]uint64

// parseAddress reads every tool's spelling. lspci leaves out a domain of 0.
func parseAddress(lower string) (address pciAddress, ok bool) {
	parts := addressForm().FindStringSubmatch(lower)
	if parts == nil {
		parts = slotForm().FindStringSubmatch(lower)
	}
	if parts == nil {
		return address, false
	}
	for i, digits := range parts[1:] {
		address[i], _ = strconv.ParseUint("0"+digits, 16, 64) // the form admits only short hex
	}
	return address, true
}
