package main

import (
	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
	"github.com/cudactx/cudactx/internal/bench/livetrial"
	"github.com/cudactx/cudactx/internal/check"
	"github.com/cudactx/cudactx/internal/node"
)

// reportFormat changes only if a field is removed or changes its meaning, which
// the compatibility promise rules out. Fields may be added.
const reportFormat = 1

// report is the JSON that every subcommand prints.
type report struct {
	Format         int               `json:"format"`
	Command        string            `json:"command"`
	Version        string            `json:"version"`
	Simulated      bool              `json:"simulated"`
	Driver         *driverReport     `json:"driver,omitempty"`
	Policy         flags.Policy      `json:"policy"`
	CPUQuota       float64           `json:"cpu_quota,omitempty"`
	Devices        []deviceReport    `json:"devices,omitempty"`
	Shim           *bench.ShimCheck  `json:"shim,omitempty"`
	Results        []bench.Figures   `json:"results,omitempty"`
	Program        *bench.Comparison `json:"program,omitempty"`
	Trial          *livetrial.Result `json:"trial,omitempty"`
	Processes      []processReport   `json:"processes,omitzero"`
	Groups         []groupReport     `json:"groups,omitzero"`
	Unseen         *unseenReport     `json:"unseen,omitempty"`
	CoresSaved     *float64          `json:"cores_saved,omitempty"`
	Node           *node.Status      `json:"node,omitempty"`
	Recommendation string            `json:"recommendation,omitempty"`
	Warnings       []string          `json:"warnings,omitempty"`
	Error          *errorReport      `json:"error,omitempty"`
}

func newReport(command string) report {
	return report{Format: reportFormat, Command: command, Version: version()}
}

type driverReport struct {
	Path    string `json:"path"`
	Version string `json:"cuda_version"`
}

type deviceReport struct {
	Ordinal           int            `json:"ordinal"`
	Name              string         `json:"name"`
	UUID              string         `json:"uuid"`
	PCIAddress        string         `json:"pci_address"`
	MemoryBytes       uint64         `json:"memory_bytes"`
	ComputeMajor      int            `json:"compute_major"`
	ComputeMinor      int            `json:"compute_minor"`
	ComputeMode       string         `json:"compute_mode"`
	Multiprocessors   int            `json:"multiprocessors,omitempty"`
	NUMANode          *int           `json:"numa_node,omitempty"`
	Integrated        bool           `json:"integrated"`
	MPS               bool           `json:"mps,omitempty"`
	HardwareQueues    int            `json:"hardware_queues"`
	Mode              flags.Mode     `json:"mode"`
	DriverMode        flags.Mode     `json:"driver_mode"`
	Rule              string         `json:"rule"`
	RuleIsEnvironment bool           `json:"rule_from_environment"`
	Check             *bench.WaitCPU `json:"check,omitempty"`
	Error             *errorReport   `json:"error,omitempty"`
}

type errorReport struct {
	Kind          errorKind `json:"kind"`
	Code          uint32    `json:"cuda_code,omitempty"`
	HardwareFault bool      `json:"hardware_fault,omitempty"`
	Message       string    `json:"message"`
}

func describeDevice(s cudactx.Status) deviceReport {
	return deviceReport{
		Ordinal: s.Ordinal, Name: s.Name, UUID: s.UUID, PCIAddress: s.PCIAddress, MemoryBytes: s.MemoryBytes,
		ComputeMajor: s.ComputeMajor, ComputeMinor: s.ComputeMinor, ComputeMode: s.ComputeMode.String(),
		Multiprocessors: s.Multiprocessors, NUMANode: numaNode(s),
		Integrated: s.Integrated, MPS: s.MPS, HardwareQueues: check.HardwareQueues(s.MPS), Mode: s.Wanted, DriverMode: s.Actual,
		Rule: s.Rule, RuleIsEnvironment: s.FromEnvironment, Error: describeError(s.Err),
	}
}

// numaNode is nil if the host has no NUMA, or the driver or the device does not tell.
func numaNode(s cudactx.Status) *int {
	if s.NUMANode < 0 || s.Name == "" {
		return nil
	}
	return &s.NUMANode
}
