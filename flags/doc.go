// Package flags describes how the host waits for each GPU: the sync [Mode], the
// driver's flag [Bits], device [Selector]s and the [Policy] that ties them
// together.
//
// The package is pure: it loads no driver and does no I/O. Its types are values
// that own no resource. They may be copied, and read from several goroutines;
// the Set and UnmarshalText methods write to their receiver.
package flags
