package demo

import "time"

// CoresDuring returns the CPU that the whole process uses while fn runs, as a share of one core.
func CoresDuring(fn func() error) (float64, error) {
	start, before := time.Now(), cpuTime()
	err := fn()
	return (cpuTime() - before).Seconds() / time.Since(start).Seconds(), err
}
