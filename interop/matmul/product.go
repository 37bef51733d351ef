package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"gorgonia.org/cu"
)

// cublas is loaded at run time, so that building needs none of its files.
var cublas = sync.OnceValues(func() (map[string]uintptr, error) {
	library, err := purego.Dlopen("libcublas.so", purego.RTLD_NOW)
	functions := map[string]uintptr{}
	for _, name := range []string{"cublasCreate_v2", "cublasDestroy_v2", "cublasSetStream_v2", "cublasSgemm_v2"} {
		if err == nil {
			functions[name], err = purego.Dlsym(library, name)
		}
	}
	return functions, err
})

//go:uintptrescapes
func call(name string, args ...uintptr) error {
	functions, err := cublas()
	if err != nil {
		return err
	}
	if status, _, _ := purego.SyscallN(functions[name], args...); uint32(status) != 0 {
		return fmt.Errorf("%s: status %d", name, uint32(status))
	}
	return nil
}

// product squares a random matrix in single precision. Its methods need a
// current context.
type product struct {
	size      int
	host      []float32
	in, out   cu.DevicePtr
	stream    cu.Stream
	handle    uintptr
	one, zero float32
}

func newProduct(size int) (p *product, err error) {
	p = &product{size: size, host: make([]float32, size*size), one: 1}
	for i := range p.host {
		p.host[i] = rand.Float32()
	}
	bytes := int64(4 * len(p.host))
	if p.in, err = cu.MemAlloc(bytes); err != nil {
		return nil, err
	}
	if p.out, err = cu.MemAlloc(bytes); err != nil {
		return nil, err
	}
	if p.stream, err = cu.MakeStream(cu.DefaultStream); err != nil {
		return nil, err
	}
	if err := call("cublasCreate_v2", uintptr(unsafe.Pointer(&p.handle))); err != nil {
		return nil, err
	}
	return p, errors.Join(
		cu.MemcpyHtoD(p.in, unsafe.Pointer(&p.host[0]), bytes),
		call("cublasSetStream_v2", p.handle, uintptr(unsafe.Pointer(p.stream.C()))))
}

func (p *product) launch() error { return p.launchPart(p.size) }

// launchPart squares a smaller matrix, made of the first elements.
func (p *product) launchPart(size int) error {
	n := uintptr(min(size, p.size))
	return call("cublasSgemm_v2", p.handle, 0, 0, n, n, n, uintptr(unsafe.Pointer(&p.one)),
		uintptr(p.in), n, uintptr(p.in), n, uintptr(unsafe.Pointer(&p.zero)), uintptr(p.out), n)
}

// verify checks the first element against the CPU's.
func (p *product) verify() error {
	var got float32
	if err := cu.MemcpyDtoH(unsafe.Pointer(&got), p.out, 4); err != nil {
		return err
	}
	var want float64
	for k := range p.size {
		want += float64(p.host[k]) * float64(p.host[k*p.size])
	}
	if near := math.Abs(float64(got)-want) < 1e-3*want; !near {
		return fmt.Errorf("the product starts with %g, not %g", got, want)
	}
	return nil
}

func (p *product) free() error {
	return errors.Join(call("cublasDestroy_v2", p.handle), p.stream.Destroy(), cu.MemFree(p.in), cu.MemFree(p.out))
}
