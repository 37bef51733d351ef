package cudatest

import (
	"cmp"
	"slices"
	"time"
)

// Work is only a time at which it will be done, so nothing runs in the background but
// a host function whose time has come. What each job waits for is kept so that the times
// can be worked out again when a test ends some work early.

// job is one kernel's worth of work on a stream.
type job struct {
	jobEnd
	queuedAt time.Time
	length   time.Duration
	after    backlog
}

// jobEnd names a job, and says when it ends.
type jobEnd struct {
	id     uint64
	stream *object
	at     time.Time
}

// backlog is the work that a stream, an event or a waiter is behind: at most one job of
// each stream, which stands for the earlier ones too. Its memory is reused, so that
// launches and records do not allocate.
type backlog []jobEnd

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// end is the zero time for an empty backlog.
func (b backlog) end() (at time.Time) {
	for _, j := range b {
		at = latest(at, j.at)
	}
	return at
}

// add also drops the jobs that have ended.
func (b *backlog) add(now time.Time, more ...jobEnd) {
	*b = slices.DeleteFunc(*b, func(j jobEnd) bool { return !j.at.After(now) })
	for _, j := range more {
		same := slices.IndexFunc(*b, func(known jobEnd) bool { return known.stream == j.stream })
		if same < 0 && j.at.After(now) {
			*b = append(*b, j)
		} else if same >= 0 && j.id > (*b)[same].id {
			(*b)[same] = j
		}
	}
}

// pending is the work behind a stream or event. The null stream includes the blocking
// streams, and its result is valid only until the next call.
func (o *object) pending() backlog {
	d := o.device
	if o != d.null {
		return o.backlog
	}
	now := time.Now()
	d.scratch = append(d.scratch[:0], o.backlog...)
	for other := range d.objects {
		if other.blocking {
			d.scratch.add(now, other.backlog...)
		}
	}
	return d.scratch
}

// followNullStreamRules orders the streams as recording an event does, or any other operation
// that is queued: a blocking stream goes behind the null stream's work so far, and the null
// stream behind that of every blocking stream.
func (o *object) followNullStreamRules() {
	if o == o.device.null {
		o.backlog.add(time.Now(), o.pending()...)
	} else if o.blocking {
		o.backlog.add(time.Now(), o.device.null.backlog...)
	}
}

func (o *object) enqueue(length time.Duration) {
	if o.capture != nil {
		return // captured work does not run
	}
	d, now := o.device, time.Now()
	j := d.newJob(now)
	o.followNullStreamRules()
	j.after.add(now, o.backlog...)
	j.after.add(now, o.hardwareQueue().heldBy...)
	j.stream, j.length, j.at = o, length, latest(now, j.after.end()).Add(length)
	o.backlog = append(o.backlog[:0], j.jobEnd)
	d.backlog.add(now, j.jobEnd)
}

// newJob forgets the jobs that have ended when it runs out of room, and keeps their memory.
func (d *device) newJob(now time.Time) *job {
	if len(d.jobs) == cap(d.jobs) {
		kept := 0
		for i := range d.jobs {
			if d.jobs[i].at.After(now) {
				d.jobs[kept], d.jobs[i] = d.jobs[i], d.jobs[kept]
				kept++
			}
		}
		d.jobs = slices.Grow(d.jobs[:kept], kept+1)
	}
	d.jobs = d.jobs[:len(d.jobs)+1]
	d.lastJob++
	j := &d.jobs[len(d.jobs)-1]
	*j = job{jobEnd: jobEnd{id: d.lastJob}, queuedAt: now, after: j.after[:0]}
	return j
}

// retime brings a backlog's times up to date.
func (d *device) retime(b backlog) {
	for i := range b {
		at, found := slices.BinarySearchFunc(d.jobs, b[i].id, func(j job, id uint64) int { return cmp.Compare(j.id, id) })
		if found {
			b[i].at = d.jobs[at].at
		} else if now := time.Now(); b[i].at.After(now) { // it was ended early, and then forgotten
			b[i].at = now
		}
	}
}

// finish ends the picked streams' jobs as soon as what they wait for has ended, and
// moves up everything behind them.
func (d *device) finish(pick func(stream *object) bool) {
	now := time.Now()
	for i := range d.jobs {
		if j := &d.jobs[i]; j.at.After(now) {
			if pick(j.stream) {
				j.length = 0
			}
			d.retime(j.after)
			j.at = latest(now, latest(j.queuedAt, j.after.end()).Add(j.length))
		}
	}
	d.retime(d.backlog)
	d.retime(d.null.backlog)
	for o := range d.objects {
		d.retime(o.backlog)
	}
	for _, queue := range d.queues {
		d.retime(queue.heldBy)
	}
	for due, after := range d.hostFuncs {
		d.retime(after)
		due.Reset(after.end().Sub(now))
	}
	close(d.retimed)
	d.retimed = make(chan struct{})
}

func (d *device) finishAll() { d.finish(func(*object) bool { return true }) }
