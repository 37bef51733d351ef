// Package finder finds the processes that have loaded the CUDA driver. It opens their pages of counters
// or says why they have none, tells a job's workers from its launcher and helpers, and follows them from scan to scan.
package finder
