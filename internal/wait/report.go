package wait

import "time"

// Report describes a wait that has ended.
type Report struct {
	Hint     Hint
	Duration time.Duration
	Err      error

	forObserver bool // false in the zero value, which stands for no report
}

func (e *Engine) newReport(hint Hint, duration time.Duration, err error) Report {
	return Report{Hint: hint, Duration: duration, Err: err, forObserver: e.Observe != nil}
}

// takeReportLocked returns the work's report to one caller, who must deliver it.
func (w *Work) takeReportLocked() Report {
	report := w.report
	w.report = Report{}
	return report
}

// deliver calls the observer. That is the user's code, and may be slow or wait in turn,
// so deliver needs every lock to be free and never runs on the poller.
func (e *Engine) deliver(report Report) {
	if report.forObserver {
		e.Observe(report)
	}
}

// deliverLaterLocked starts a goroutine for the report of work that was waited for only
// through its Done channel, so that no waiter's goroutine is there to deliver it.
func (e *Engine) deliverLaterLocked(w *Work) {
	if w.report.forObserver {
		e.reports.push(w.takeReportLocked())
		go e.goroutines.deliverNext()
	}
}

func (e *Engine) deliverNext() {
	e.mu.Lock()
	report := e.reports.pop()
	e.mu.Unlock()
	e.deliver(report)
}
