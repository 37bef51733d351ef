package cgroup

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestJob(t *testing.T) {
	const uid, short = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0", "0123456789ab"
	id, underscored := short+strings.Repeat("c", 52), strings.ReplaceAll(uid, "-", "_")
	for text, want := range map[string]string{
		"0::/system.slice/slurmstepd.scope/job_42/step_0/user/task_3":                                "42",
		"0::/system.slice/node7_slurmstepd.scope/job_42/step_batch":                                  "42",
		"9:name=systemd:/system.slice/slurmd.service\r\n5:freezer:/slurm_n1/uid_7/job_42\r\n0::/":    "42",
		"0::/kubepods/pod" + uid + "/" + id + "/system.slice/slurmstepd.scope/job_42":                "42",
		"4:cpu,cpuacct:/kubepods/burstable/pod" + uid + "/" + id:                                     uid,
		"0::/kubepods.slice/kubepods-pod" + underscored + ".slice/cri-containerd-" + id + ".scope":   uid,
		"0::/../../pod" + uid + "/" + id:                                                             uid,
		"0::/kubepods/pod" + id[:32] + "/" + id:                                                      id[:32],
		"3:memory:/docker/" + id + "\n0::/system.slice/containerd.service":                           short,
		"0::/system.slice/docker-" + id + ".scope":                                                   short,
		"0::/user.slice/user@7.service/user.slice/libpod-" + id + ".scope/container":                 short,
		"0::/system.slice/train.service/workers":                                                     "train.service",
		"1:name=systemd:/user.slice/user-7.slice/user@7.service/app.slice/run-u3.scope":              "run-u3.scope",
		"0::/system.slice/slurmd.service":                                                            "",
		"0::/user.slice/user-7.slice/session-3.scope":                                                "",
		"0::/user.slice/user-7.slice/user@7.service/tmux-spawn-1.scope":                              "",
		"0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0":                                    "s5K1KKYAYG5D00",
		"0::/kubepods/pod" + uid + "/" + id + "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0": "s5K1KKYAYG5D00",
		"0::/system.slice/slurmstepd.scope/system":                                                   "",
		"1:name=systemd:/pbs_jobs.service/jobid/42.head":                                             "42.head",
		"1:name=systemd:/system.slice/pbs.service\n2:memory:/pbspro.service/jobid/4711[3].head":      "4711[3].head",
		"0::/kubepods/pod" + uid + "/" + id + "/pbspro.service/jobid/4711.head":                      "4711.head",
		"0::/pbspro.service": "",
		"1:name=systemd:/system.slice/condor.service\n9:memory:/htcondor/condor_var_lib_condor_execute_slot1_10@node7": "slot1_10",
		"0::/system.slice/condor.service/htcondor/condor_scratch_slot2@node7.slice/condor_scratch_slot2@node7.scope":   "slot2",
		"0::/slurm/job_42/htcondor/condor_execute_slot1":                                                               "slot1",
		"0::/system.slice/condor.service": "",
		"0::/my/job_42":                   "",
		"junk":                            "",
	} {
		Equal(t, text, Parse(text).Job(variables("")), want)
	}
}

// variables takes words of the form NAME=value.
func variables(text string) Variables {
	return func(names ...string) string {
		for _, word := range strings.Fields(text) {
			if name, value, _ := strings.Cut(word, "="); slices.Contains(names, name) {
				return value
			}
		}
		return ""
	}
}

func TestVariablesOnlyAddWhatTheGroupsLeaveOpen(t *testing.T) {
	for _, c := range []struct{ groups, variables, want string }{
		{"0::/slurmstepd.scope/job_42/step_0", "SLURM_JOB_ID=7", "42"},
		{"0::/slurmstepd.scope/s5K1KKYAYG5D00/step_0", "SLURM_JOB_ID=7", "7"},
		{"0::/train.service", "SLURM_JOB_ID=7", "train.service"},
		{"0::/slurmd.service", "SLURM_JOBID=7", "7"},
		{"0::/pbspro.service", "PBS_JOBID=12.head", "12.head"},
		{"0::/", "LSB_JOBID=3", "3"},
		{"0::/htcondor/condor_execute_slot1_2@n", "SLURM_JOB_ID=7 _CONDOR_SLOT=slot9 _CONDOR_SCRATCH_DIR=/execute/dir_55", "slot1_2.55"},
		{"0::/condor.service", "_CONDOR_SLOT=slot9 _CONDOR_SCRATCH_DIR=/execute/dir_56/scratch", "slot9.56"},
	} {
		Equal(t, c.groups+" with "+c.variables, Parse(c.groups).Job(variables(c.variables)), c.want)
	}
}

const self, top = "proc/self/cgroup", "sys/fs/cgroup/"

func files(pairs ...string) fstest.MapFS {
	all := fstest.MapFS{}
	for i := 0; i < len(pairs); i += 2 {
		all[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1] + "\n")}
	}
	return all
}

func TestOwnQuota(t *testing.T) {
	for want, root := range map[float64]fstest.MapFS{
		0:   files(self, "0::/a", top+"a/cpu.max", "max 100000"),
		1.5: files(self, "0::/a/b", top+"a/b/cpu.max", "400000 100000", top+"a/cpu.max", "150000 100000"),
		2:   files(self, "0::/", top+"cpu.max", "200000 100000"),
		3:   files(self, "5:memory:/x\n4:cpu,cpuacct:/docker/1", top+"cpu/cpu.cfs_quota_us", "300000", top+"cpu/cpu.cfs_period_us", "100000"),
		4:   files(self, `0::/a\x2d[b`, top+`a\x2d[b/cpu.max`, "400000 100000"),
	} {
		Equal(t, "quota", OwnQuota(root), want)
	}
}

func TestQuotasSeenFromAnotherContainer(t *testing.T) {
	neighbour := Parse("0::/../../pod2/main")
	host := files(self, "0::/", top+"k/b/pod1/cpu.max", "1 10", top+"k/b/pod2/cpu.max", "3 1", top+"k/b/pod2/main/cpu.max", "2 1")
	Equal(t, "with the host's groups mounted", fmt.Sprint(neighbour.Quotas(host)), "[{"+top+"k/b/pod2/main 2} {"+top+"k/b/pod2 3}]")

	ownAlone := files(self, "0::/\n1:cpu:/docker/1", top+"cpu.max", "1 10", top+"cpu/cpu.cfs_quota_us", "1", top+"cpu/cpu.cfs_period_us", "10")
	for _, text := range []string{"0::/../../pod2/main", "0::/../..", "1:cpu:/docker/2"} {
		Equal(t, "the reader's own limit is taken for that of "+text, len(Parse(text).Quotas(ownAlone)), 0)
	}
}

func FuzzGroups(f *testing.F) {
	f.Add("0::/a/../b", "200000 100000")
	f.Add("0::/../a.service\n1:cpu:/slurm/job_1", "1 0")
	f.Fuzz(func(t *testing.T, groups, limit string) {
		quota := OwnQuota(files(self, groups, top+"cpu.max", limit))
		Between(t, "the quota", quota, 0, math.MaxFloat64)
		WantNoText(t, Parse(groups).Job(variables("")), "/", "\n")
	})
}
