package primary

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/internal/thread"
)

// bufferIDAttribute is CU_POINTER_ATTRIBUTE_BUFFER_ID.
const bufferIDAttribute = 7

// tag is one byte of GPU memory that stands in for a context ID before CUDA 12.
// It goes with the context, and the driver never gives its buffer ID to another
// allocation. A stream or event cannot be used, since using a destroyed one can crash.
//
// It is never freed, which would wait for all the context's work. Instead the
// managers share one for each life of the context.
type tag struct {
	address  uintptr
	bufferID uint64
}

// tagQuery is heap memory for one call, pooled so that a wait does not allocate.
type tagQuery struct {
	bufferID uint64
	args     [3]uintptr
}

var tagQueries = sync.Pool{New: func() any { return new(tagQuery) }}

// tagCalls are the driver's functions for tags. Both are nil if it lacks either.
type tagCalls struct{ allocate, getAttribute *cuda.Func }

func findTagCalls(driver *cuda.Driver) tagCalls {
	allocate, allocateErr := driver.Func("cuMemAlloc_v2")
	getAttribute, attributeErr := driver.Func("cuPointerGetAttribute")
	if allocateErr != nil || attributeErr != nil {
		return tagCalls{}
	}
	return tagCalls{allocate, getAttribute}
}

// newTag needs the context to be current.
func (c tagCalls) newTag() (*tag, error) {
	if c.allocate == nil {
		return nil, cuda.ErrorNotSupported
	}
	// Ask about an invalid address first, so that nothing is allocated in vain.
	if _, err := c.bufferID(0); errors.Is(err, cuda.ErrorNotSupported) {
		return nil, err
	}
	t := new(tag)
	err := c.allocate.Call(uintptr(unsafe.Pointer(&t.address)), 1)
	if err == nil {
		t.bufferID, err = c.bufferID(t.address)
	}
	return t, err
}

func (c tagCalls) bufferID(address uintptr) (uint64, error) {
	q := tagQueries.Get().(*tagQuery)
	defer tagQueries.Put(q)
	q.args = [...]uintptr{uintptr(unsafe.Pointer(&q.bufferID)), bufferIDAttribute, address}
	err := c.getAttribute.Call(q.args[:]...)
	return q.bufferID, err
}

// contextID returns an ID made from the tag, which is never 0.
func (t *tag) contextID() cuda.ContextID { return cuda.ContextID(t.bufferID + 1) }

// exists reports whether the tag's life of the context is the present one.
func (c tagCalls) exists(t *tag, binding *thread.Binding) (bool, error) {
	outer, err := binding.Enter()
	if err != nil {
		return false, err
	}
	bufferID, err := c.bufferID(t.address)
	exists := err == nil && bufferID == t.bufferID
	if err != nil && errors.Is(err, cuda.ErrorInvalidValue) { // nothing is at its address
		err = nil
	}
	return exists, errors.Join(err, binding.Leave(outer))
}

// contextID returns the ID of the context's present life, and the tag if that is
// where it comes from. Without the driver's ID or a tag, it is 0.
func (d *Device) contextID(handle cuda.Context) (cuda.ContextID, *tag, error) {
	id, err := d.config.Driver.CtxID(handle)
	if !errors.Is(err, cuda.ErrorNotSupported) {
		return id, nil, err
	}
	t := d.shared.tag.Load()
	if t == nil {
		return 0, nil, nil
	}
	if exists, err := d.tagCalls.exists(t, thread.Bind(d.config.Driver, handle)); !exists {
		return 0, nil, err
	}
	return t.contextID(), t, nil
}

// identify learns which life of the context was retained, and tags it if need be.
// On a driver that can do neither, or a GPU with no memory left, the ID stays 0.
func (a *Activation) identify() (err error) {
	d := a.device
	previous := d.shared.tag.Load()
	a.id, a.tag, err = d.contextID(a.Handle)
	if a.id != 0 || err != nil {
		return err
	}
	err = a.Binding.Run(func() error {
		t, err := d.tagCalls.newTag()
		if err == nil {
			d.shared.tag.CompareAndSwap(previous, t) // if another manager was quicker, its tag stands
		}
		return err
	})
	for _, tolerated := range []error{nil, cuda.ErrorNotSupported, cuda.ErrorOutOfMemory, cuda.ErrorInvalidValue} {
		if errors.Is(err, tolerated) {
			a.id, a.tag, err = d.contextID(a.Handle)
			break
		}
	}
	return err
}

// Alive returns ErrReset once the life of the context that was retained is over.
// Without an ID, that shows only until someone retains the context again.
func (a *Activation) Alive() error {
	if a.stale.Load() {
		return ErrReset
	}
	same, err := a.isPresentLife()
	if err != nil && !errors.Is(err, cuda.ErrorContextIsDestroyed) {
		return err
	}
	if same {
		return nil
	}
	wasStale := a.stale.Swap(true)
	if !wasStale {
		a.device.config.Log.Warn("cudactx: context was reset by other code")
	}
	return ErrReset
}

func (a *Activation) isPresentLife() (bool, error) {
	driver := a.device.config.Driver
	if a.id != 0 && a.tag == nil {
		id, err := driver.CtxID(a.Handle)
		return id == a.id, err
	}
	_, active, err := driver.PrimaryCtxState(a.device.handle)
	if err != nil || !active || a.tag == nil {
		return active, err
	}
	return a.device.tagCalls.exists(a.tag, a.Binding)
}

// Stale reports whether Alive has found a reset. It makes no driver call.
func (a *Activation) Stale() bool { return a.stale.Load() }
