// The short way for a Go manager's wait on a stream that has little or no work left. It is in C only because
// each call from Go costs more than the driver takes for it. It never acts on a call of the program's own.
#pragma once

#include "base/clock.h"
#include "driver/driver.h"

// Programs meet the shims of other releases, so these values and the exported function must stay as they are.
enum short_way {
	NOT_TAKEN,     // it is closed, or a call has failed
	STILL_BUSY,    // the driver answers, and no queue has been full lately
	WAS_IDLE,      // the first query found the work finished
	FINISHED_SOON, // a later one did
};

// cudactx_finish_soon queries the stream for up to poll_time, and counts a wait if it finds the work finished. In any
// other case it has changed nothing, and Go goes its usual way. id is the one that the
// context must still have, and unused is a stream that never has work. It writes how long it has taken.
EXPORT enum short_way cudactx_finish_soon(CUcontext context, unsigned long long id, CUstream stream, CUstream unused, nanoseconds poll_time,
                                          nanoseconds *took);

// close_short_way turns the short way off permanently. It comes before a graph capture begins, which a query of its stream could
// invalidate, and before memory is freed into a pool, which a query does not trim. Go's marker has neither fault.
void close_short_way(void);
