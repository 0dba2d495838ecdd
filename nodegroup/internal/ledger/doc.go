// Package ledger holds every rule about one group's size, slots, failures and lost
// replies. It has no context, lock, clock, goroutine or I/O. A [Group] is a value:
// each method returns a new one, and the time is an argument.
//
// The caller is a loop that knows no rule:
//
//	g = g.Load(entry, now)      // what other writers have saved
//	g = g.Observe(reading, now) // what the cloud says
//	plan := g.Plan(wishes, limits, now)
//	g = g.Intend(plan.Write)
//	save(g.Entry(now))          // starts over if another writer saved first
//	g = g.Record(plan.Write, send(plan.Write), now)
//	save(g.Entry(now))
//
// # One lost reply, from start to end
//
// A group has 3 machines, and a caller wishes for one more. Plan returns the write
// "from 3 to 4". It is saved as intended, with a slot for the new machine, and from
// then on every writer that shares the journal waits for it. The request goes out,
// and the connection breaks. Record makes the write unknown.
//
// If a reading now shows a target of 4, the write is seen and the caller is answered.
// It stays in the ledger for the cloud's lag, because a later reply may be an older
// one. Until then, a reading that says 3 is stale and nothing is built on it.
//
// If the readings say 3, the request may still be on its way. A size of 6 sent now
// could be overwritten by the late 4, and the cloud would delete two machines of its
// choice. So no other size and no delete is sent for two minutes and the lag. Only 4
// itself may be sent again. After that time the write has failed, and its slot is a
// failed node until somebody deletes it or orders it again.
//
// A writer that crashes leaves an intended write, which ends in the same ways.
//
// # Where to read
//
// write.go has the life cycle of a write, and record.go and observe.go its transitions.
// slots.go pairs slots with machines, and empty.go has the rules for those without one.
// orders.go says which caller's order a machine came for.
// plan.go decides what is sent next, with resize.go, delete.go and waits.go. entry.go is what
// the writers share.
package ledger
