// Package cuda loads the CUDA driver library and calls the part of it that
// concerns devices, primary contexts and waiting. It needs no cgo and no toolkit,
// never loads the CUDA runtime, and loads no driver until [Load] is called.
//
// On Linux, importing it brings in purego, which makes the program dynamically
// linked and makes syscall.AllThreadsSyscall fail, as cgo does. The build tag
// cudactx_nodriver leaves purego out.
//
// The calls are thin: each is one driver function, with no policy and no
// bookkeeping. Most programs want package cudactx instead, and use this one for
// its handle types and errors.
package cuda

import (
	"cmp"
	"fmt"

	"github.com/cudactx/cudactx/cuda/internal/abi"
	"github.com/cudactx/cudactx/cuda/internal/loader"
)

// Driver is a loaded driver library, or a simulated one from package cudatest.
// It is safe for concurrent use, and stays loaded until the process ends.
//
// The current context and the capture mode belong to an OS thread. Calls that
// depend on them need a goroutine locked to its thread, as inside
// cudactx's Context.Do. Context, stream and event calls that succeed do not
// allocate.
type Driver abi.Library

// Load loads the library that the environment variable CUDACTX_LIBRARY names, as
// [LoadLibrary] does. Without that variable it asks the system loader and then
// tries the places where drivers are installed, passing over stubs and unusable
// files. Neither a relative name nor LD_LIBRARY_PATH can make it load from the
// working directory; a relative run path linked into the program still can.
//
// Windows loads nvcuda.dll from the system directory only. Linux tries these, in order:
//
//  1. WSL's /usr/lib/wsl/lib/libcuda.so.1, unless the process has loaded a driver already.
//  2. libcuda.so.1, through the system loader.
//  3. Each absolute directory in LD_LIBRARY_PATH.
//  4. The directories that NVIDIA's containers, Colab, Apptainer, snaps and NixOS use.
//  5. The system's library directories, with those of Debian's and Jetson's packages.
//  6. libcuda.so, through the system loader.
//
// A setuid or setgid program, or one with file capabilities, ignores both variables.
//
// A failure lists each candidate with its reason, and is not remembered. It is [ErrNoDriver]
// for a stub, an empty file or an unreadable directory. It is [ErrDriverBroken] for a file of
// another architecture, one with a missing dependency, or a library older than CUDA 10.1.
func Load() (*Driver, error) { return LoadLibrary("") }

// LoadLibrary loads one library and tries no other. name is an absolute path, or
// a bare file name for the system loader. An empty name means [Load].
//
// Loading a library again gives the same Driver, with its functions looked up afresh.
func LoadLibrary(name string) (*Driver, error) {
	if lib := abi.Substitute.Load(); lib != nil {
		return (*Driver)(lib), nil
	}
	if name == "" {
		name = LibraryFromEnvironment()
	}
	lib, attempts := loader.Find(name)
	if lib == nil {
		return nil, loadError(attempts)
	}
	return (*Driver)(lib), nil
}

// Find returns the path of the driver that [Load] would load, with Load's errors, and
// whether that is in the process already. If it is not, Find leaves it unloaded.
func Find() (path string, loaded bool, err error) {
	location, err := locate("")
	return location.Path, location.Loaded, err
}

// FindLibrary is [Find] for the library that [LoadLibrary] would load. Its path is the one by
// which the system loader finds the driver, with no link followed. That usually ends in
// libcuda.so.1, and so outlasts an upgrade, while the file itself is named after its release.
func FindLibrary(name string) (path string, loaded bool, err error) {
	location, err := locate(name)
	return location.OpenedAs, location.Loaded, err
}

func locate(name string) (loader.Location, error) {
	location, attempts := loader.Locate(cmp.Or(name, LibraryFromEnvironment()))
	if attempts != nil {
		return location, loadError(attempts)
	}
	return location, nil
}

// LibraryFromEnvironment returns the library that CUDACTX_LIBRARY names, or "". A
// setuid or setgid program, or one with file capabilities, always gets "", as the
// system loader ignores LD_LIBRARY_PATH for it.
func LibraryFromEnvironment() string { return loader.FromEnvironment() }

// Path returns the absolute path of the file that the driver was loaded from, or
// "simulator". It works before [Driver.Init].
func (d *Driver) Path() string { return d.library().Path() }

// Version is a CUDA version as the driver counts it: 12050 is 12.5.
type Version int32

// String returns the version as major.minor.
func (v Version) String() string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

// Version returns the newest CUDA version that the driver supports. It works
// before [Driver.Init].
func (d *Driver) Version() (Version, error) { return get[Version](d, abi.DriverGetVersion, noDevice) }

// Init starts the driver, which reads CUDA_VISIBLE_DEVICES at that moment.
// Calling it again is harmless. It creates no context.
func (d *Driver) Init() error {
	err := d.call(abi.Init, noDevice, 0)
	if failure := asError(err); failure != nil {
		failure.advice = startAdvice(failure.Code, failure.library, inspectHost(failure.library))
	}
	return err
}

// Func is a driver function that this package does not wrap. It is safe for
// concurrent use.
type Func struct{ f abi.Func }

// Func looks up a function by its exact exported name, such as "cuMemAlloc_v2".
// A missing one is an [Error] with the code [ErrorNotSupported].
func (d *Driver) Func(name string) (*Func, error) {
	f := d.library().LookUp(name)
	if !f.Present() {
		return nil, check(&f, noDevice, ErrorNotSupported)
	}
	return &Func{f}, nil
}

// Call calls the function with integer and pointer arguments, which nothing
// checks: a wrong one can crash the process. As with syscall.SyscallN, convert a
// pointer to uintptr inside the argument list, so that it stays alive.
//
//go:uintptrescapes
func (f *Func) Call(args ...uintptr) error {
	const maxArguments = 32 // purego panics beyond this
	if len(args) > maxArguments {
		return check(&f.f, noDevice, ErrorInvalidValue)
	}
	return check(&f.f, noDevice, invoke(&f.f, args))
}
