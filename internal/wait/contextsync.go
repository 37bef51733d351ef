package wait

// waitsInDriver reports whether runContextSyncs serves the work. The shim sees that call as it does anyone's.
func (e *Engine) waitsInDriver(w *Work) bool {
	return w.Target.kind == wholeContext && e.noContextRecord.Load()
}

func (e *Engine) startContextSyncsLocked() {
	if !e.syncing {
		e.syncing = true
		e.start(e.goroutines.runContextSyncs)
	}
}

// runContextSyncs waits for the whole context on drivers that cannot mark one. It calls
// cuCtxSynchronize once for all who asked before the call began. Those who ask later need
// another call, since this one does not cover their work.
//
// Work whose waiter has left is out of the queue, and gets no call: the call would
// invalidate a capture that the program has begun since.
func (e *Engine) runContextSyncs() {
	defer e.driverUsers.Done()
	e.mu.Lock()
	defer e.mu.Unlock()
	q := &e.queues[contextSync]
	for len(*q) > 0 {
		for len(*q) > 0 {
			e.syncRound.push((*q)[0])
			e.claimLocked((*q)[0])
		}
		e.mu.Unlock()
		err := e.run(func() error {
			if err := refuseCapture(e.Driver, 0); err != nil {
				return err
			}
			return e.Driver.CtxSynchronize()
		})
		e.mu.Lock()
		for len(e.syncRound) > 0 {
			w := e.syncRound.pop()
			w.outcome = outcome{finished: true, err: err}
			e.unclaimLocked(w, toPoller)
		}
	}
	e.syncing = false
}
