package main

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// cpuQuota returns the tightest cgroup limit on this process, in CPUs, or 0.
func cpuQuota(root fs.FS) (tightest float64) {
	read := func(name string) string {
		content, _ := fs.ReadFile(root, name) // most candidates are absent
		return strings.TrimSpace(string(content))
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || (fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "cpu")) {
			continue
		}
		// A limit on any ancestor counts, and in a container the mount itself is
		// the process's group.
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			v1, v2 := path.Join("sys/fs/cgroup/cpu", group), path.Join("sys/fs/cgroup", group)
			for _, limit := range []string{read(v2 + "/cpu.max"), read(v1+"/cpu.cfs_quota_us") + " " + read(v1+"/cpu.cfs_period_us")} {
				if cpus := parseQuota(limit); cpus > 0 && (tightest == 0 || cpus < tightest) {
					tightest = cpus
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return tightest
}

// parseQuota reads "QUOTA PERIOD", where no limit is a quota of "max" or -1.
func parseQuota(text string) float64 {
	var quota, period int64
	if _, err := fmt.Sscanf(text, "%d %d", &quota, &period); err != nil || quota <= 0 || period <= 0 {
		return 0
	}
	return float64(quota) / float64(period)
}
