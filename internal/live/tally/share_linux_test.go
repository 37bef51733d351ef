package tally

import (
	"fmt"
	"testing"

	"github.com/cudactx/cudactx/internal/cgroup"
	"github.com/cudactx/cudactx/internal/live"
	"github.com/cudactx/cudactx/internal/live/finder"
	"github.com/cudactx/cudactx/internal/live/procfs"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestSavingsStayWithinWhatIsShared(t *testing.T) {
	pod, container := cgroup.Quota{Dir: "pod", CPUs: 2}, cgroup.Quota{Dir: "pod/a", CPUs: 1}
	workers := func(count int, user, cores string, quotas ...cgroup.Quota) (claims []*claim) {
		for range count {
			claims = append(claims, &claim{live.Owner{User: user}, &finder.Limits{Cores: procfs.ParseCores(cores), Quotas: quotas}, 1})
		}
		return claims
	}
	for want, claims := range map[string][]*claim{
		"5 2 3":     append(workers(8, "a", "0-63", pod), workers(3, "b", "0-63")...),
		"2 0.5 1.5": append(workers(5, "a", "0-63", container, pod), workers(3, "b", "0-63", pod)...),
		"4 1 3":     append(workers(4, "a", "0"), workers(3, "b", "1-63")...),
		"3 1.5 1.5": append(workers(2, "a", "0-1"), workers(2, "b", "1-2")...),
	} {
		total, by := share(claims)
		Equal(t, "in all, and by each", fmt.Sprint(total, rounded(by[live.Owner{User: "a"}]), rounded(by[live.Owner{User: "b"}])), want)
	}
}
