// Package wait waits for GPU work without the driver's blocking calls, which keep a
// thread and cannot be cancelled. An [Engine] serves all the waits on one context.
//
// # Terms
//
//	target        a stream, an event or the whole context
//	work          what is queued on a target at one moment
//	marker        an event of ours that is recorded behind the work, and then stands for it;
//	              to mark work is to record one
//	query         asking the driver once whether a marker has been reached
//	waiter        a goroutine that waits for work, or a Done channel that stands for one
//	due           said of work that may end soon, at a time that can be met closely
//	direct sleep  a waiter sleeps on its own thread, and makes its own queries
//	poller        the one goroutine that makes the queries for all other waiters
//	watch         to query the target itself too, where a marker alone would stand for too much
//	abandoned     said of work that nobody will wait for again; it is kept to show a hung kernel
//	claim         the sole right to mark work or to follow its schedule, without the lock
//	permit        one of a limited number of rights to mark, or to sleep directly
//
// # One wait's path
//
//  0. Where the shim is loaded, [Engine.Wait] first lets that finish a wait whose stream has little
//     or no work left (shortway.go). Nothing below happens then.
//  1. It takes a permit to mark (markpermits.go), and asks the shim what was launched.
//  2. It marks the work (marker.go), queries it, and gives the permit back. From here on the target
//     is not used again, unless it is watched (watch.go). If the work goes on, the wait looks up
//     when such work has ended before (histories.go).
//  3. Package schedule says when to query next. The waiter sleeps directly if that suits the
//     work and it gets a permit (direct.go, sleeppermits.go). Otherwise it parks, and the
//     poller queries (poller.go). Work can pass between the two any number of times.
//  4. A query finds the work finished (query.go). The work ends: its length goes into the
//     history, the wait is counted (counters.go), and the waiters are woken (waiter.go).
//  5. The waiter hands the observer a report (report.go), and returns. If its time was up
//     first, the work is abandoned (oldest.go).
//
// [Engine.Mark] does steps 1 and 2 without the query, and returns a [Pending], whose
// waiters do the rest (pending.go, several.go).
//
// # What the driver does
//
// The design follows from how driver 580 behaves. NVIDIA documents little of it.
//
//   - A timed or blocking event, or a host function, holds up a hardware queue until it is reached.
//     So markers have no timestamp, and nothing interrupts a sleep.
//   - A stream that waits for an event keeps to that recording. So a helper stream of our own
//     copies a caller's event into a marker.
//   - About every 43rd stream creation waits for all running work, and creating an event blocks
//     beside a blocked launch. So our streams and the first markers are made at retain, and reused.
//   - A query neither trims memory pools nor flushes printf. So a finished marker gets a cuEventSynchronize.
//   - Querying a capturing stream or a captured event ruins the capture, and so does any query
//     outside relaxed capture mode. So a wait runs in that mode, and checks for a capture before and after it marks.
//   - An event recorded on a blocking stream also stands for the null stream's earlier work.
//     So such a stream is watched while the null stream has work.
//
// # States of work
//
// The state says who queries the work next. New work is claimed by its maker.
//
//	unqueried    Nobody. It has no waiter, or one that has yet to choose how to sleep.
//	polledSoon   The poller. The work is due.
//	polledLater  The poller, after the work that is due.
//	contextSync  Nobody: it has no marker, and the next cuCtxSynchronize covers it.
//	claimed      The one goroutine that has the claim.
//	retired      Nobody. It has ended, and its marker is free for other work.
//
// The first four are queues. These are all the transitions (work.go):
//
//	a queue   → claimed    claimLocked: a waiter or a goroutine below takes the work
//	claimed   → a queue    unclaimLocked: the work goes on
//	a queue   → a queue    moveLocked: a waiter comes, or the last one leaves
//	claimed   → retired    unclaimLocked: the work has ended
//	a queue   → retired    endLocked
//
// Ending is apart from the state: work gets its one result when it is found finished, on
// an error, or when its owner stops. That can happen while it is claimed, so that no waiter
// depends on a goroutine that the driver holds up.
//
// # Goroutines
//
// None runs while nobody waits. [Engine.Close] waits for the first four, which call the driver.
//
//	runPoller        ends when both of its queues are empty
//	markNext         marks for one wait that has a deadline and might be held up, and ends
//	runContextSyncs  ends when the contextSync queue is empty
//	trimMarkers      ends when the surplus markers are destroyed
//	deliverNext      hands the observer one report, and ends
//	leaveRest        takes a waiter whose time is up off a long list of work, and ends
//
// # Locks
//
// Engine.mu is never held across a driver call, so a deadline never waits behind one. A
// function whose name ends in Locked needs it. The mutexes of the counters, the histories and
// the permits guard memory only, and may be taken under it. Engine.shortWays is held across driver
// calls, but only Close ever waits for it.
package wait
