package abi

// Symbol is an index into [Table].
type Symbol uint8

// The driver functions that package cuda binds.
const (
	Init Symbol = iota
	DriverGetVersion
	DeviceGetCount
	DeviceGet
	DeviceGetName
	DeviceGetUUID
	DeviceGetCardUUID
	DeviceGetPCIBusID
	DeviceTotalMem
	DeviceGetAttribute
	DeviceCanAccessPeer
	PrimaryCtxRetain
	PrimaryCtxRelease
	PrimaryCtxReset
	PrimaryCtxSetFlags
	PrimaryCtxGetState
	CtxGetCurrent
	CtxPushCurrent
	CtxPopCurrent
	CtxGetDevice
	CtxGetFlags
	CtxGetID
	CtxSynchronize
	CtxRecordEvent
	CtxSetLimit
	CtxEnablePeerAccess
	StreamCreate
	StreamDestroy
	StreamGetFlags
	StreamQuery
	StreamSynchronize
	StreamIsCapturing
	StreamWaitEvent
	StreamSetAttribute
	ThreadExchangeCaptureMode
	EventCreate
	EventDestroy
	EventRecord
	EventQuery
	EventElapsedTime
	EventSynchronize
	symbolCount
)

// Spec describes one driver function. Names are exact: cuGetProcAddress is not
// used, because it changes signatures with the version asked for.
type Spec struct {
	Name     string
	Fallback string // an older name with the same signature
	Params   string // as in cuda.h; tests hold this to the header and to our calls
	Optional bool
}

// Table lists every bound function. The required ones exist since CUDA 10.1.
var Table = [symbolCount]Spec{
	Init:                      {Name: "cuInit", Params: "unsigned"},
	DriverGetVersion:          {Name: "cuDriverGetVersion", Params: "int*"},
	DeviceGetCount:            {Name: "cuDeviceGetCount", Params: "int*"},
	DeviceGet:                 {Name: "cuDeviceGet", Params: "CUdevice*, int"},
	DeviceGetName:             {Name: "cuDeviceGetName", Params: "char*, int, CUdevice"},
	DeviceGetUUID:             {Name: "cuDeviceGetUuid_v2", Fallback: "cuDeviceGetUuid", Params: "CUuuid*, CUdevice", Optional: true},
	DeviceGetCardUUID:         {Name: "cuDeviceGetUuid", Params: "CUuuid*, CUdevice", Optional: true},
	DeviceGetPCIBusID:         {Name: "cuDeviceGetPCIBusId", Params: "char*, int, CUdevice", Optional: true},
	DeviceTotalMem:            {Name: "cuDeviceTotalMem_v2", Params: "size_t*, CUdevice", Optional: true},
	DeviceGetAttribute:        {Name: "cuDeviceGetAttribute", Params: "int*, CUdevice_attribute, CUdevice"},
	DeviceCanAccessPeer:       {Name: "cuDeviceCanAccessPeer", Params: "int*, CUdevice, CUdevice", Optional: true},
	PrimaryCtxRetain:          {Name: "cuDevicePrimaryCtxRetain", Params: "CUcontext*, CUdevice"},
	PrimaryCtxRelease:         {Name: "cuDevicePrimaryCtxRelease_v2", Fallback: "cuDevicePrimaryCtxRelease", Params: "CUdevice"},
	PrimaryCtxReset:           {Name: "cuDevicePrimaryCtxReset_v2", Fallback: "cuDevicePrimaryCtxReset", Params: "CUdevice"},
	PrimaryCtxSetFlags:        {Name: "cuDevicePrimaryCtxSetFlags_v2", Fallback: "cuDevicePrimaryCtxSetFlags", Params: "CUdevice, unsigned"},
	PrimaryCtxGetState:        {Name: "cuDevicePrimaryCtxGetState", Params: "CUdevice, unsigned*, int*"},
	CtxGetCurrent:             {Name: "cuCtxGetCurrent", Params: "CUcontext*"},
	CtxPushCurrent:            {Name: "cuCtxPushCurrent_v2", Params: "CUcontext"},
	CtxPopCurrent:             {Name: "cuCtxPopCurrent_v2", Params: "CUcontext*"},
	CtxGetDevice:              {Name: "cuCtxGetDevice", Params: "CUdevice*", Optional: true},
	CtxGetFlags:               {Name: "cuCtxGetFlags", Params: "unsigned*"},
	CtxGetID:                  {Name: "cuCtxGetId", Params: "CUcontext, unsigned long long*", Optional: true},
	CtxSynchronize:            {Name: "cuCtxSynchronize", Params: "void"},
	CtxRecordEvent:            {Name: "cuCtxRecordEvent", Params: "CUcontext, CUevent", Optional: true},
	CtxSetLimit:               {Name: "cuCtxSetLimit", Params: "CUlimit, size_t", Optional: true},
	CtxEnablePeerAccess:       {Name: "cuCtxEnablePeerAccess", Params: "CUcontext, unsigned", Optional: true},
	StreamCreate:              {Name: "cuStreamCreate", Params: "CUstream*, unsigned"},
	StreamDestroy:             {Name: "cuStreamDestroy_v2", Params: "CUstream"},
	StreamGetFlags:            {Name: "cuStreamGetFlags", Params: "CUstream, unsigned*", Optional: true},
	StreamQuery:               {Name: "cuStreamQuery", Params: "CUstream"},
	StreamSynchronize:         {Name: "cuStreamSynchronize", Params: "CUstream"},
	StreamIsCapturing:         {Name: "cuStreamIsCapturing", Params: "CUstream, CUstreamCaptureStatus*"},
	StreamWaitEvent:           {Name: "cuStreamWaitEvent", Params: "CUstream, CUevent, unsigned"},
	StreamSetAttribute:        {Name: "cuStreamSetAttribute", Params: "CUstream, CUstreamAttrID, const CUstreamAttrValue*", Optional: true},
	ThreadExchangeCaptureMode: {Name: "cuThreadExchangeStreamCaptureMode", Params: "CUstreamCaptureMode*"},
	EventCreate:               {Name: "cuEventCreate", Params: "CUevent*, unsigned"},
	EventDestroy:              {Name: "cuEventDestroy_v2", Params: "CUevent"},
	EventRecord:               {Name: "cuEventRecord", Params: "CUevent, CUstream"},
	EventQuery:                {Name: "cuEventQuery", Params: "CUevent"},
	EventElapsedTime:          {Name: "cuEventElapsedTime_v2", Fallback: "cuEventElapsedTime", Params: "float*, CUevent, CUevent"},
	EventSynchronize:          {Name: "cuEventSynchronize", Params: "CUevent"},
}

// Values of CUdevice_attribute.
const (
	AttributeMultiprocessors = 16
	AttributeIntegrated      = 18
	AttributeComputeMode     = 20
	AttributeComputeMajor    = 75
	AttributeComputeMinor    = 76
	AttributeMPS             = 133
	AttributeHostNUMANode    = 134
)

// StreamAttributeSyncPolicy is the CUstreamAttrID of a stream's own sync mode.
const StreamAttributeSyncPolicy = 3
