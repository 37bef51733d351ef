package procfs

import (
	"cmp"
	"math/bits"
	"strconv"
	"strings"
)

// maxCores is the most cores that Linux can be built for.
const maxCores = 8192

// CoreSet has a bit for each core, in the layout of the kernel's affinity masks.
type CoreSet [maxCores / 64]uint64

// Or returns the cores that are in either set.
func (s CoreSet) Or(other CoreSet) CoreSet {
	for word := range s {
		s[word] |= other[word]
	}
	return s
}

func (s CoreSet) and(other CoreSet) CoreSet {
	for word := range s {
		s[word] &= other[word]
	}
	return s
}

// Without returns the cores that are not in the other set.
func (s CoreSet) Without(other CoreSet) CoreSet {
	for word := range s {
		s[word] &^= other[word]
	}
	return s
}

// Add passes over a core that cannot exist.
func (s *CoreSet) Add(core int) {
	if core < maxCores {
		s[core/64] |= 1 << (core % 64)
	}
}

// Has says whether a core is in the set.
func (s CoreSet) Has(core int) bool { return core < maxCores && s[core/64]&(1<<(core%64)) != 0 }

// Count returns the number of cores, as a figure that compares with CPU quotas.
func (s CoreSet) Count() (cores float64) {
	for _, word := range s {
		cores += float64(bits.OnesCount64(word))
	}
	return cores
}

// ParseCores reads a list of cores such as "0-3,8", and passes over parts that make no sense.
func ParseCores(list string) (cores CoreSet) {
	for part := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		for core := first; firstErr == nil && lastErr == nil && core <= min(last, maxCores-1); core++ {
			cores.Add(int(core))
		}
	}
	return cores
}
