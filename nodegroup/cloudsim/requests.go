package cloudsim

import (
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// Request is an HTTP request that the cloud got.
type Request struct {
	Time                      time.Time
	Method, Path, Query, Body string
	// Write says that it asks for a change.
	Write bool
	// Status is that of the reply, or 0 if there has been none.
	Status int
}

func requestOf(r sim.Request) Request {
	return Request{Time: r.Time, Method: r.Method, Path: r.Path, Query: r.Query, Body: r.Body, Write: r.Write, Status: r.Status}
}

// Writes matches the requests that ask for a change.
func Writes(r Request) bool { return r.Write }

// Requests returns the requests so far that match, in order. Nil matches all.
func (c *Cloud) Requests(match func(Request) bool) (requests []Request) {
	for _, logged := range c.account.Requests(nil) {
		if r := requestOf(logged); match == nil || match(r) {
			requests = append(requests, r)
		}
	}
	return requests
}

// Fault makes requests fail. The zero value drops the connection of the next one.
type Fault struct {
	// Match picks the requests. Nil picks all. It must not call the cloud's methods.
	Match func(Request) bool
	// Times is how many fail: 0 means one, and a negative number all until [Cloud.Heal].
	// A client tries most requests again, so it may take several to fail a call.
	Times int
	// Status is the HTTP status of the reply, from 400 to 599. With 0 there is no reply.
	Status int
	// Applied has the cloud carry out the request all the same.
	Applied bool
}

// Inject plans a fault. Of several that match a request, the first strikes it.
func (c *Cloud) Inject(fault Fault) {
	c.tb.Helper()
	planned := sim.Fault{Times: max(fault.Times, sim.Always), Status: fault.Status}
	switch {
	case fault.Status == 0 && fault.Applied:
		planned.Effect = sim.LoseReply
	case fault.Status == 0:
		planned.Effect = sim.Drop
	case fault.Status < 400 || fault.Status > 599:
		c.tb.Fatalf("cloudsim: %d is not the HTTP status of a failure", fault.Status)
	case fault.Applied:
		planned.Effect = sim.FailAfter
	default:
		planned.Effect = sim.Refuse
	}
	if fault.Match != nil {
		planned.Match = func(r sim.Request) bool { return fault.Match(requestOf(r)) }
	}
	c.account.Inject(planned)
}

// Heal ends all faults.
func (c *Cloud) Heal() { c.account.Heal() }
