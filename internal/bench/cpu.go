package bench

import "github.com/cudactx/cudactx/internal/timer"

// CoresDuring returns the process's CPU use while fn runs, as a share of one core.
func CoresDuring(fn func() error) (float64, error) {
	start, cpu := timer.Now(), ProcessCPU()
	err := fn()
	return float64(ProcessCPU()-cpu) / float64(max(timer.Now()-start, 1)), err
}
