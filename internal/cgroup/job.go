package cgroup

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	// /slurm/uid_1000/job_42/step_0 in version 1, and /system.slice/slurmstepd.scope/job_42/step_0 in version 2.
	slurmJob = regexp.MustCompile(`slurm[^/]*(?:/uid_\d+)?/job_(\d+)(?:/|$)`)
	// Newer releases name the group by the job's SLUID, which is not the number that users know.
	slurmSLUID = regexp.MustCompile(`slurm[^/]*/(s[0-9A-Z]{13})(?:/|$)`)
	// /pbspro.service/jobid/4711.head, or the same under pbs_jobs.service.
	pbsJob = regexp.MustCompile(`/pbs[^/]*/jobid/(\d[^/]*)`)
	// /htcondor/condor_var_lib_condor_execute_slot1_3@host, with .slice or .scope after it in newer
	// releases. That names a slot, which successive jobs reuse.
	condorSlot = regexp.MustCompile(`condor.*[/_](slot\d+(?:_\d+)*)(?:[@./]|$)`)
	// condorSandbox is in the directory that HTCondor makes for each job.
	condorSandbox = regexp.MustCompile(`/dir_(\d+)(?:/|$)`)
	// podUID, or kubepods-burstable-podUID.slice with underscores for dashes. A static pod's UID has neither.
	pod = regexp.MustCompile(`[/-]pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:\.slice|/|$)`)
	// /docker/ID, docker-ID.scope, libpod-ID.scope and their like. Their tools show the first 12 digits.
	container = regexp.MustCompile(`[/:-]([0-9a-f]{12})[0-9a-f]{52}(?:\.scope|/|$)`)
	// sharedUnit matches the units that hold whatever a login, a terminal or a scheduler starts, and so name no job.
	sharedUnit = regexp.MustCompile(`^(init|session-.*|user@\d+|app-.*|.*-spawn-.*|sshd?(@.*)?|crond?|atd|` +
		`slurmd(@.*)?|.*slurmstepd|pbs(pro|_mom|_jobs)?|(ht)?condor|lsfd|flux)\.(service|scope)$`)
)

// Variables returns the first of some of a process's environment variables that has a value, or "".
type Variables func(names ...string) string

// Job returns the ID of a scheduler's job, a Kubernetes pod or a container, or the name of a systemd unit,
// whichever comes first in that list, or "". A process chooses its variables and not its groups, so
// the variables only add what the groups leave open.
func (m Membership) Job(variables Variables) string {
	slurmID := variables("SLURM_JOB_ID", "SLURM_JOBID")
	if slot := m.find(condorSlot); slot != "" { // first, since HTCondor is often run inside another scheduler's job
		return condorJob(slot, variables)
	}
	if sluid := m.find(slurmSLUID); sluid != "" {
		return cmp.Or(slurmID, sluid)
	}
	return cmp.Or(m.find(slurmJob), m.find(pbsJob), strings.ReplaceAll(m.find(pod), "_", "-"), m.find(container), m.unit(),
		slurmID, variables("PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"), condorJob(variables("_CONDOR_SLOT"), variables))
}

// condorJob adds to a slot's name the number of the job's directory, which tells it from the slot's other jobs.
func condorJob(slot string, variables Variables) string {
	if found := condorSandbox.FindStringSubmatch(variables("_CONDOR_SCRATCH_DIR")); found != nil && slot != "" {
		return slot + "." + found[1]
	}
	return slot
}

// find returns what a pattern captures in the first group that it matches, or "".
func (m Membership) find(pattern *regexp.Regexp) string {
	for _, g := range m {
		if found := pattern.FindStringSubmatch(g.path); found != nil {
			return found[1]
		}
	}
	return ""
}

func (m Membership) unit() string {
	for _, g := range m {
		// In its other hierarchies, systemd may leave a process in a group further out.
		if g.isVersion2() || slices.Contains(g.controllers, "name=systemd") {
			if unit := innermostUnit(g.path); unit != "" && !sharedUnit.MatchString(unit) {
				return unit
			}
		}
	}
	return ""
}

func innermostUnit(path string) string {
	for _, name := range slices.Backward(strings.Split(path, "/")) {
		if strings.HasSuffix(name, ".service") || strings.HasSuffix(name, ".scope") {
			return name
		}
	}
	return ""
}
