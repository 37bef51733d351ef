#include "elf/start.h"

#include "elf/library.h"

// The _init of nearly every library and program calls this function if anybody defines it. It was meant for gprof.
//
// It looks at its caller alone, and does nothing for any but the driver. Other callers may run before the
// C library has started, and a dlopen from one of those would start that without an environment.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
EXPORT void __gmon_start__(void) {
	struct library caller = library_at(__builtin_return_address(0));
	if (library_is_named(&caller, DRIVER_NAME)) on_driver_start();
}
