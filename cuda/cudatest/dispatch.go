package cudatest

import (
	"strings"
	"sync"

	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/cuda/internal/abi"
)

const ok cuda.Result = 0

// call is a driver call in progress. Its handler runs with Sim.mu held.
type call struct {
	*Sim
	args   []uintptr
	caller threadID
	device *device // the one it concerns, if any
}

// function is a simulated driver function.
type function struct {
	// args has a letter for each argument: d for the device that the call
	// concerns, h for a handle on that device, and _ for anything else. A call
	// with neither concerns the device of the thread's current context.
	args  string
	since cuda.Version
	run   func(call) cuda.Result
}

// functions are the simulator's own, by exact name.
var functions = sync.OnceValue(func() map[string]function {
	return map[string]function{
		"cuInit":                            {"_", 0, call.init},
		"cuDriverGetVersion":                {"_", 0, call.getVersion},
		"cuDeviceGetCount":                  {"_", 0, call.deviceCount},
		"cuDeviceGet":                       {"_d", 0, call.deviceGet},
		"cuDeviceGetName":                   {"__d", 0, call.deviceName},
		"cuDeviceGetPCIBusId":               {"__d", 0, call.deviceAddress},
		"cuDeviceGetUuid":                   {"_d", 0, call.cardUUID},
		"cuDeviceGetUuid_v2":                {"_d", 11040, call.deviceUUID},
		"cuDeviceTotalMem_v2":               {"_d", 0, call.deviceMemory},
		"cuDeviceGetAttribute":              {"__d", 0, call.deviceAttribute},
		"cuDeviceCanAccessPeer":             {"_d_", 0, call.canAccessPeer},
		"cuDevicePrimaryCtxRetain":          {"_d", 0, call.retain},
		"cuDevicePrimaryCtxRelease":         {"d", 0, call.releaseV1},
		"cuDevicePrimaryCtxRelease_v2":      {"d", 11000, call.release},
		"cuDevicePrimaryCtxReset":           {"d", 0, call.reset},
		"cuDevicePrimaryCtxReset_v2":        {"d", 11000, call.reset},
		"cuDevicePrimaryCtxSetFlags":        {"d_", 0, call.setFlagsV1},
		"cuDevicePrimaryCtxSetFlags_v2":     {"d_", 11000, call.setFlags},
		"cuDevicePrimaryCtxGetState":        {"d__", 0, call.getState},
		"cuCtxCreate_v2":                    {"__d", 0, call.ctxCreate},
		"cuCtxDestroy_v2":                   {"h", 0, call.ctxDestroy},
		"cuCtxGetDevice":                    {"_", 0, call.ctxDevice},
		"cuCtxSetCurrent":                   {"h", 0, call.setCurrent},
		"cuCtxGetCurrent":                   {"_", 0, call.getCurrent},
		"cuCtxPushCurrent_v2":               {"h", 0, call.push},
		"cuCtxPopCurrent_v2":                {"_", 0, call.pop},
		"cuCtxGetFlags":                     {"_", 0, call.ctxGetFlags},
		"cuCtxSetFlags":                     {"_", 12010, inContext(call.ctxSetFlags)},
		"cuCtxGetId":                        {"h_", 12000, call.ctxID},
		"cuCtxSynchronize":                  {"", 0, inContext(call.ctxSynchronize)},
		"cuCtxRecordEvent":                  {"h_", 12050, inContext(call.ctxRecordEvent)},
		"cuCtxSetLimit":                     {"__", 0, inContext(call.setLimit)},
		"cuCtxEnablePeerAccess":             {"__", 0, inContext(call.enablePeer)},
		"cuThreadExchangeStreamCaptureMode": {"_", 0, call.exchangeCaptureMode},
		"cuStreamCreate":                    {"__", 0, inContext(call.streamCreate)},
		"cuStreamDestroy_v2":                {"h", 0, onStream(call.destroy)},
		"cuStreamGetFlags":                  {"h_", 0, onStream(call.streamFlags)},
		"cuStreamQuery":                     {"h", 0, onStream(call.query)},
		"cuStreamSynchronize":               {"h", 0, onStream(call.synchronize)},
		"cuStreamWaitEvent":                 {"h__", 0, onStream(call.streamWaitEvent)},
		"cuStreamSetAttribute":              {"h__", 11000, onStream(call.streamSetAttribute)},
		"cuStreamIsCapturing":               {"h_", 0, onStream(call.isCapturing)},
		"cuStreamBeginCapture_v2":           {"h_", 0, onStream(call.beginCapture)},
		"cuStreamEndCapture":                {"h_", 0, onStream(call.endCapture)},
		"cuEventCreate":                     {"__", 0, inContext(call.eventCreate)},
		"cuEventDestroy_v2":                 {"h", 0, onEvent(call.destroy)},
		"cuEventRecord":                     {"h_", 0, onEvent(call.eventRecord)},
		"cuEventQuery":                      {"h", 0, onEvent(call.query)},
		"cuEventElapsedTime":                {"_h_", 0, call.elapsedTime},
		"cuEventElapsedTime_v2":             {"_h_", 12080, call.elapsedTime},
		"cuEventSynchronize":                {"h", 0, onEvent(call.synchronize)},
		"cuMemAlloc_v2":                     {"__", 0, inContext(call.memAlloc)},
		"cuMemFree_v2":                      {"_", 0, inContext(call.memFree)},
		"cuMemGetInfo_v2":                   {"__", 0, inContext(call.memInfo)},
		"cuPointerGetAttribute":             {"___", 0, call.pointerAttribute},
		"cuModuleLoadData":                  {"__", 0, inContext(call.moduleLoad)},
		"cuModuleUnload":                    {"_", 0, inContext(func(call) cuda.Result { return ok })},
		"cuModuleGetFunction":               {"___", 0, inContext(call.moduleFunction)},
		"cuLaunchHostFunc":                  {"h__", 0, onStream(call.launchHostFunc)},
		"cuLaunchKernel":                    {"________h__", 0, call.launch},
	}
})

func (s *Sim) lookUp(name string) abi.Func {
	f, known := functions()[name]
	known = known && f.since <= s.version && (name != "cuLaunchHostFunc" || abi.CallsC)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !known && s.stubs[name] == nil {
		return abi.Func{}
	}
	return abi.Func{Simulated: func(args []uintptr) uint32 { return uint32(s.dispatch(name, f, args)) }}
}

func (s *Sim) dispatch(name string, f function, args []uintptr) cuda.Result {
	c := call{Sim: s, args: args, caller: currentThreadID()}
	s.mu.Lock()
	if stubbed := s.stubs[name]; stubbed != nil {
		f = stubbed.replace(f, len(args))
	}
	wellFormed := len(args) == len(f.args)
	if wellFormed {
		c.device = c.concerned(f.args)
	}
	s.mu.Unlock()
	if !wellFormed {
		return cuda.ErrorInvalidValue
	}

	seen := Call{unversioned(name), AnyDevice}
	if c.device != nil {
		seen.Ordinal = c.device.ordinal
	}
	for _, before := range s.interceptors() {
		if code := (*before)(seen); code != ok {
			return code
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.initialized && name != "cuInit" && name != "cuDriverGetVersion":
		return cuda.ErrorNotInitialized
	case c.device == nil && strings.Contains(f.args, "d"):
		return cuda.ErrorInvalidDevice
	}
	return f.run(c)
}

func (c call) concerned(args string) *device {
	if i := strings.IndexByte(args, 'd'); i >= 0 {
		return c.deviceAt(c.args[i])
	}
	if i := strings.IndexByte(args, 'h'); i >= 0 && c.args[i] > uintptr(cuda.StreamPerThread) {
		if o := c.objects[c.args[i]]; o != nil {
			return o.device
		}
		return nil
	}
	return c.current(c.caller)
}

// unlocked runs something slow without holding up the other calls.
func (s *Sim) unlocked(slow func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	slow()
}

// put stores a call's result.
func put[T any](arg uintptr, value T) cuda.Result {
	if arg == 0 {
		return cuda.ErrorInvalidValue
	}
	*abi.At[T](arg) = value
	return ok
}

func inContext(run func(call) cuda.Result) func(call) cuda.Result {
	return func(c call) cuda.Result {
		if code := c.device.usable(); code != ok {
			return code
		}
		return run(c)
	}
}

func onStream(run func(call, *object) cuda.Result) func(call) cuda.Result {
	return func(c call) cuda.Result {
		o, code := c.stream(c.caller, c.args[0])
		if code != ok {
			return code
		}
		return run(c, o)
	}
}

func onEvent(run func(call, *object) cuda.Result) func(call) cuda.Result {
	return func(c call) cuda.Result {
		o, code := c.object(c.args[0], eventObject)
		if code != ok {
			return code
		}
		return run(c, o)
	}
}
