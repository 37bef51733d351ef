// Package procfs reads what Linux's /proc says about processes, and maps their pages of counters.
// Its root directory and its clock are passed in, so that tests can supply their own.
package procfs
