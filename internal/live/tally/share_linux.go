package tally

// This file keeps the savings of processes within what they could have used together.

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/cudactx/cudactx/internal/cgroup"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/procfs"
)

// claim is the cores that one process would have saved if it were alone.
type claim struct {
	owner  live.Owner
	limits *finder.Limits
	cores  float64
}

// share returns the cores saved in all, and by each owner. Where processes claim more than a
// quota or the cores that they have in common, each loses the same part of its claim.
func share(claims []*claim) (total float64, byOwner map[live.Owner]float64) {
	var allCores procfs.CoreSet
	byCores, byQuota := map[procfs.CoreSet][]*claim{}, map[cgroup.Quota][]*claim{}
	for _, c := range claims {
		allCores = allCores.Or(c.limits.Cores)
		byCores[c.limits.Cores] = append(byCores[c.limits.Cores], c)
		for _, quota := range c.limits.Quotas {
			byQuota[quota] = append(byQuota[quota], c)
		}
	}
	innermostFirst := func(a, b cgroup.Quota) int { return cmp.Compare(len(b.Dir), len(a.Dir)) }
	for _, quota := range slices.SortedFunc(maps.Keys(byQuota), innermostFirst) {
		scaleDown(byQuota[quota], quota.CPUs)
	}
	for cores, sharing := range byCores {
		scaleDown(sharing, cores.Count())
	}
	scaleDown(claims, allCores.Count())

	byOwner = map[live.Owner]float64{}
	for _, c := range claims {
		byOwner[c.owner] += c.cores
	}
	return rounded(sum(claims)), byOwner
}

func scaleDown(claims []*claim, limit float64) {
	if total := sum(claims); total > limit {
		for _, c := range claims {
			c.cores *= limit / total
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
