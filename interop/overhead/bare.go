// Package overhead measures what cudactx adds to the driver calls that a program
// would otherwise make by hand, through cgo.
package overhead

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>

static int (*push_current)(uintptr_t);
static int (*pop_current)(uintptr_t *);

static int push(uintptr_t context) { return push_current(context); }
static int pop(void) { uintptr_t context; return pop_current(&context); }

// Loads the driver, and retains every device in mode block. Gives device 0's context.
static uintptr_t start(void) {
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	if (!driver) return 0;
	int (*init)(unsigned) = dlsym(driver, "cuInit");
	int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
	int (*set_flags)(int, unsigned) = dlsym(driver, "cuDevicePrimaryCtxSetFlags_v2");
	int (*retain)(uintptr_t *, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
	push_current = dlsym(driver, "cuCtxPushCurrent_v2");
	pop_current = dlsym(driver, "cuCtxPopCurrent_v2");

	int count;
	uintptr_t context = 0;
	if (init(0) || get_count(&count)) return 0;
	while (count--)
		if (set_flags(count, 4) || retain(&context, count)) return 0;
	return context;
}
*/
import "C"

import (
	"errors"
	"runtime"
)

var errBare = errors.New("a bare driver call failed")

func bareStart() (context uintptr, err error) {
	if context = uintptr(C.start()); context == 0 {
		return 0, errBare
	}
	return context, nil
}

func bareDo(context uintptr, fn func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if C.push(C.uintptr_t(context)) != 0 {
		return errBare
	}
	err := fn()
	if C.pop() != 0 {
		return errBare
	}
	return err
}
