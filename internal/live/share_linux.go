package live

// This file keeps the savings of processes within what they could have used together.

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/cudactx/cudactx/internal/cgroup"
)

// maxCores is the most that Linux can be built for.
const maxCores = 8192

// coreSet has a bit for each core.
type coreSet [maxCores / 64]uint64

func (s coreSet) or(other coreSet) coreSet {
	for word := range s {
		s[word] |= other[word]
	}
	return s
}

func (s coreSet) and(other coreSet) coreSet {
	for word := range s {
		s[word] &= other[word]
	}
	return s
}

func (s coreSet) without(other coreSet) coreSet {
	for word := range s {
		s[word] &^= other[word]
	}
	return s
}

// add passes over a core that cannot exist.
func (s *coreSet) add(core int) {
	if core < maxCores {
		s[core/64] |= 1 << (core % 64)
	}
}

func (s coreSet) has(core int) bool { return core < maxCores && s[core/64]&(1<<(core%64)) != 0 }

func (s coreSet) count() (cores float64) {
	for _, word := range s {
		cores += float64(bits.OnesCount64(word))
	}
	return cores
}

// limits is what bounds the CPU that a process could burn.
type limits struct {
	cores  coreSet
	quotas []cgroup.Quota
}

// most returns the cores that the process could burn if it were alone.
func (l *limits) most() float64 {
	most := l.cores.count()
	for _, quota := range l.quotas {
		most = min(most, quota.CPUs)
	}
	return most
}

// claim is the cores that one process would have saved if it were alone.
type claim struct {
	owner  Owner
	limits *limits
	cores  float64
}

// share returns the cores saved in all, and by each owner. Where processes claim more than a
// quota or the cores that they have in common, each loses the same part of its claim.
func share(claims []*claim) (total float64, byOwner map[Owner]float64) {
	var allCores coreSet
	byCores, byQuota := map[coreSet][]*claim{}, map[cgroup.Quota][]*claim{}
	for _, c := range claims {
		allCores = allCores.or(c.limits.cores)
		byCores[c.limits.cores] = append(byCores[c.limits.cores], c)
		for _, quota := range c.limits.quotas {
			byQuota[quota] = append(byQuota[quota], c)
		}
	}
	innermostFirst := func(a, b cgroup.Quota) int { return cmp.Compare(len(b.Dir), len(a.Dir)) }
	for _, quota := range slices.SortedFunc(maps.Keys(byQuota), innermostFirst) {
		scaleDown(byQuota[quota], quota.CPUs)
	}
	for cores, sharing := range byCores {
		scaleDown(sharing, cores.count())
	}
	scaleDown(claims, allCores.count())

	byOwner = map[Owner]float64{}
	for _, c := range claims {
		byOwner[c.owner] += c.cores
	}
	return rounded(sum(claims)), byOwner
}

func scaleDown(claims []*claim, most float64) {
	if total := sum(claims); total > most {
		for _, c := range claims {
			c.cores *= most / total
		}
	}
}

func sum(claims []*claim) (cores float64) {
	for _, c := range claims {
		cores += c.cores
	}
	return cores
}

// rounded drops the error of floating point, by which a sum of shares could exceed its limit.
func rounded(cores float64) float64 { return math.Round(cores*1e6) / 1e6 }
