// This program allocates, launches and copies with gorgonia/cu, while cudactx owns the
// context. First cudactx does the waiting. Then gorgonia/cu waits by itself, and the program
// measures what that costs in the modes spin and adaptive.
//
// gorgonia/cu is linked against the driver, and has started it before main begins. Open
// loads the shim all the same, so those waits sleep with no change to the code that makes them.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"unsafe"

	"gorgonia.org/cu"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
)

const count = 256

// Each thread stores the square of its index.
const squares = `
.version 6.0
.target sm_50
.address_size 64
.visible .entry squares(.param .u64 out)
{
	.reg .u32 %index, %square;
	.reg .u64 %base, %address;
	ld.param.u64 %base, [out];
	mov.u32 %index, %tid.x;
	mul.lo.u32 %square, %index, %index;
	mad.wide.u32 %address, %index, 4, %base;
	st.global.u32 [%address], %square;
	ret;
}`

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	manager, err := cudactx.Open(ctx, cudactx.WithMode(flags.Adaptive))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, manager.Close()) }()
	gpu, err := manager.Retain(ctx, 0)
	if err != nil {
		return err
	}

	var (
		stream cu.Stream
		memory cu.DevicePtr
		result [count]uint32
	)
	if err := gpu.Do(func() (err error) {
		stream, memory, err = launch()
		return err
	}); err != nil {
		return err
	}
	if err := gpu.WaitStream(ctx, cuda.Stream(unsafe.Pointer(stream.C()))); err != nil {
		return err
	}
	if err := gpu.Do(func() error { return cu.MemcpyDtoH(unsafe.Pointer(&result), memory, 4*count) }); err != nil {
		return err
	}
	for i, square := range result {
		if int(square) != i*i {
			return fmt.Errorf("element %d is %d", i, square)
		}
	}
	fmt.Printf("%d squares are right, after a wait in mode %s\n", count, gpu.Mode())

	statuses, err := manager.Status()
	if err != nil {
		return err
	}
	fmt.Println("shim:", statuses[gpu.Ordinal()].Shim)
	return gpu.Do(func() error { return compareModes(gpu, stream) })
}

// launch needs a current context. What it creates goes with that context.
func launch() (stream cu.Stream, memory cu.DevicePtr, err error) {
	module, err := cu.LoadData(squares)
	if err != nil {
		return stream, 0, err
	}
	function, err := module.Function("squares")
	if err != nil {
		return stream, 0, err
	}
	if memory, err = cu.MemAlloc(4 * count); err != nil {
		return stream, 0, err
	}
	if stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
		return stream, 0, err
	}
	return stream, memory, function.Launch(1, 1, 1, count, 1, 1, 0, stream, []unsafe.Pointer{unsafe.Pointer(&memory)})
}
