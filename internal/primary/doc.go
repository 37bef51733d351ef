// Package primary sets the flags of one device's primary context, and retains,
// releases and resets it.
//
// A [Device] is a GPU as one manager sees it. All the Devices for one GPU have a
// shared part in common, since the process has only one primary context for it.
//
// # States
//
// The context is in one of three states. Other code in the process can create or
// destroy it at any time, so the state is read from the driver for each operation.
//
//	inactive    It does not exist. Flags set now apply to whoever creates it.
//	active      It exists. One life of it is told from the next by its ID.
//	destroying  A release or reset of ours is in the driver, which waits for the GPU's
//	            work and may hold up other calls meanwhile. Reads get the last state
//	            seen, writes are postponed until the end, and retains wait.
//
// Reading a context that only other code holds borrows it with a retain. If its owner
// lets go meanwhile, our release destroys it under the state lock. Reads then get the
// last state seen too, but writes wait.
//
// An [Activation] is one driver retain. It is current from the end of its set-up,
// and the manager's later retains then share it. It is stale once other code has
// reset the context, and the next retain makes a new one. Its last reference
// releases it.
//
// A [Change] of mode is open from Propose until Commit or Rollback. Changes may overlap
// and end in any order, also those of different managers. changelist.go has their states,
// and the one rule that decides the mode: the last change that is applied or committed wins.
// A retain is a change too, which repeats its manager's wanted mode.
//
// # Locks
//
// They are taken in this order, and never those of two GPUs at once. All but the
// last can be given up on, because a driver call may hang under them.
//
//	Device.retainLock   one Retain of a manager at a time, through the driver's slow retain
//	Device.connectLock  one Connect to a peer at a time; the only lock kept while a peer's are taken
//	shared.destroyLock  a release or reset; a Retain takes it briefly, to wait for one
//	shared.stateLock    reading and writing the flags, which is quick on a healthy GPU
//	shared.mu           memory only, and never held across a driver call
//
// A function whose name ends in Locked needs the state lock.
package primary
