// Package abi is the seam below package cuda's typed calls: a table of driver
// functions, each either C code or the simulator's Go code, and the one place
// that turns Go memory into C arguments.
package abi

import (
	"fmt"
	"sync/atomic"
)

// Func is a driver function. The zero value is a missing one.
type Func struct {
	Name      string
	Address   uintptr
	Simulated func(args []uintptr) uint32
	// Library is the path of the library that has the function.
	Library string
	// Older, if not nil, has the same signature, and stands in when the function
	// answers "not supported".
	Older *Func
}

// Present reports whether the function can be called.
func (f *Func) Present() bool { return f.Address != 0 || f.Simulated != nil }

// Call passes args on as they are: the caller keeps what they point to alive,
// and off the goroutine's stack.
func (f *Func) Call(args []uintptr) uint32 {
	if f.Simulated != nil {
		return f.Simulated(args)
	}
	return callC(f.Address, args)
}

// Library is a driver with its functions bound.
type Library struct {
	path   string
	lookUp func(name string) Func
	funcs  atomic.Pointer[[symbolCount]Func]
}

// Substitute is loaded in place of the machine's driver, when it is set.
var Substitute atomic.Pointer[Library]

// Bind looks up every function in [Table].
func Bind(path string, lookUp func(name string) Func) (*Library, error) {
	lib := &Library{path: path, lookUp: lookUp}
	if err := lib.bind(); err != nil {
		return nil, err
	}
	return lib, nil
}

// BindAgain looks the functions up afresh, since a library that was loaded later may have
// replaced some. Calls may be under way.
func (l *Library) BindAgain() { _ = l.bind() } // none can have gone

func (l *Library) bind() error {
	funcs := new([symbolCount]Func)
	for symbol, spec := range &Table {
		f := l.LookUp(spec.Name)
		if spec.Fallback != "" {
			if older := l.LookUp(spec.Fallback); !f.Present() {
				f = older
			} else if older.Present() {
				f.Older = &older
			}
		}
		if !f.Present() && !spec.Optional {
			return fmt.Errorf("it lacks %s, so it is no CUDA driver of version 10.1 or later", spec.Name)
		}
		funcs[symbol] = f
	}
	l.funcs.Store(funcs)
	return nil
}

// Path returns the file that the library came from.
func (l *Library) Path() string { return l.path }

// Func returns a function of [Table].
func (l *Library) Func(s Symbol) *Func { return &l.funcs.Load()[s] }

// LookUp finds any function by its exact name.
func (l *Library) LookUp(name string) Func {
	f := l.lookUp(name)
	f.Name, f.Library = name, l.path
	return f
}
