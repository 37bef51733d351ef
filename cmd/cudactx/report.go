package main

import (
	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/flags"
)

// reportFormat changes only if a field is removed or changes its meaning, which
// the compatibility promise rules out. Fields may be added.
const reportFormat = 1

// report is the JSON that every subcommand prints.
type report struct {
	Format         int             `json:"format"`
	Command        string          `json:"command"`
	Version        string          `json:"version"`
	Simulated      bool            `json:"simulated"`
	Driver         *driverReport   `json:"driver,omitempty"`
	Policy         flags.Policy    `json:"policy"`
	CPUQuota       float64         `json:"cpu_quota,omitempty"`
	Devices        []deviceReport  `json:"devices,omitempty"`
	Results        []resultReport  `json:"results,omitempty"`
	Program        *programReport  `json:"program,omitempty"`
	Processes      []processReport `json:"processes,omitzero"`
	CoresSaved     *float64        `json:"cores_saved,omitempty"`
	Recommendation string          `json:"recommendation,omitempty"`
	Warnings       []string        `json:"warnings,omitempty"`
	Error          *errorReport    `json:"error,omitempty"`
}

type driverReport struct {
	Path    string `json:"path"`
	Version string `json:"cuda_version"`
}

type deviceReport struct {
	Ordinal           int          `json:"ordinal"`
	Name              string       `json:"name"`
	UUID              string       `json:"uuid"`
	PCIAddress        string       `json:"pci_address"`
	MemoryBytes       uint64       `json:"memory_bytes"`
	ComputeMajor      int          `json:"compute_major"`
	ComputeMinor      int          `json:"compute_minor"`
	ComputeMode       string       `json:"compute_mode"`
	Integrated        bool         `json:"integrated"`
	MPS               bool         `json:"mps,omitempty"`
	HardwareQueues    int          `json:"hardware_queues"`
	Mode              flags.Mode   `json:"mode"`
	DriverMode        flags.Mode   `json:"driver_mode"`
	Rule              string       `json:"rule"`
	RuleIsEnvironment bool         `json:"rule_from_environment"`
	Check             *checkReport `json:"check,omitempty"`
	Error             *errorReport `json:"error,omitempty"`
}

type checkReport struct {
	DriverWaitCPU  float64 `json:"driver_wait_cpu_percent"`
	CudactxWaitCPU float64 `json:"cudactx_wait_cpu_percent"`
}

type resultReport struct {
	Workload       string  `json:"workload"`
	Way            string  `json:"way"`
	Streams        int     `json:"streams"`
	Busy           bool    `json:"busy"`
	Pipeline       bool    `json:"pipeline,omitempty"`
	Waits          int     `json:"waits"`
	WaitsPerSecond float64 `json:"waits_per_second"`
	MedianLate     float64 `json:"median_late_us"`
	P99Late        float64 `json:"p99_late_us"`
	CPU            float64 `json:"cpu_percent"`
	OtherWork      float64 `json:"other_work_per_second,omitempty"`
}

type programReport struct {
	Command     []string      `json:"command"`
	Runs        int           `json:"runs"`
	Intercepted bool          `json:"intercepted"`
	Setups      []setupReport `json:"setups"` // in the order of bench.Setups
}

type setupReport struct {
	Name string `json:"name"`
	Wall spread `json:"wall_seconds"`
	CPU  spread `json:"cpu_seconds"`
}

type spread struct {
	Median float64 `json:"median"`
	Least  float64 `json:"least"`
	Most   float64 `json:"most"`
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
		Integrated: s.Integrated, MPS: s.MPS, HardwareQueues: hardwareQueues(s.MPS), Mode: s.Wanted, DriverMode: s.Actual,
		Rule: s.Rule, RuleIsEnvironment: s.FromEnvironment, Error: describeError(s.Err),
	}
}
