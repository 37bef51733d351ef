//go:build !linux

package oci

// Prepare does nothing, since there is no shim here.
func (Options) Prepare([]string) error { return nil }

// Log does nothing, since there is nothing to explain here.
func Log(string, string) {}
