package cuda_test

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/cudatest"
)

// A program lists the GPUs, and falls back to the CPU only on a machine that has none.
func ExampleLoad() {
	defer cudatest.New(cudatest.Server(2)).Install()() // leave this line out to load the real driver

	driver, err := cuda.Load()
	if err == nil {
		err = driver.Init()
	}
	if errors.Is(err, cuda.ErrNoDriver) || errors.Is(err, cuda.ErrNoDevice) {
		fmt.Println("there is no GPU, so the CPU does the work")
		return
	}
	if err != nil {
		log.Panic(err) // a broken driver should not pass for a missing one
	}

	count, err := driver.DeviceCount()
	if err != nil {
		log.Panic(err)
	}
	for ordinal := range count {
		device, err := driver.Device(ordinal)
		if err != nil {
			log.Panic(err)
		}
		info, err := driver.DeviceInfo(device)
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%d: %s, sm_%d%d, %d GiB\n", ordinal, info.Name, info.ComputeMajor, info.ComputeMinor, info.MemoryBytes>>30)
	}
	// Output:
	// 0: Simulated GPU, sm_90, 80 GiB
	// 1: Simulated GPU, sm_90, 80 GiB
}

// An error has a kind, which says how to react, and the driver's own code.
func ExampleError() {
	sim := cudatest.New(cudatest.Server(1))
	sim.Fail("cuDevicePrimaryCtxRetain", 0, cuda.ErrorOutOfMemory)
	driver := sim.Driver()
	if err := driver.Init(); err != nil {
		log.Panic(err)
	}

	_, err := driver.PrimaryCtxRetain(0)
	fmt.Println("another GPU may work:", errors.Is(err, cuda.ErrDeviceUnavailable))
	var failure *cuda.Error
	if errors.As(err, &failure) {
		fmt.Println(failure.Call, "gave", failure.Code)
	}
	// Output:
	// another GPU may work: true
	// cuDevicePrimaryCtxRetain gave CUDA_ERROR_OUT_OF_MEMORY (2)
}

// Func calls a driver function that this package does not wrap. With package cudactx,
// Context.Do takes the place of the thread lock, the push and the pop.
func ExampleDriver_Func() {
	driver := cudatest.New(cudatest.Server(1)).Driver() // or cuda.Load()
	if err := driver.Init(); err != nil {
		log.Panic(err)
	}
	allocate, err := driver.Func("cuMemAlloc_v2")
	if err != nil {
		log.Panic(err)
	}
	context, err := driver.PrimaryCtxRetain(0)
	if err != nil {
		log.Panic(err)
	}

	runtime.LockOSThread() // the current context belongs to a thread
	defer runtime.UnlockOSThread()
	if err := driver.CtxPush(context); err != nil {
		log.Panic(err)
	}
	var address uintptr
	err = allocate.Call(uintptr(unsafe.Pointer(&address)), 1<<20)
	fmt.Println("allocated:", address != 0, err)

	_, err = driver.CtxPop()
	if err := errors.Join(err, driver.PrimaryCtxRelease(0)); err != nil { // the last release frees the memory
		log.Panic(err)
	}
	// Output:
	// allocated: true <nil>
}
