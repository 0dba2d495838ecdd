package sim

import (
	"net/http"
	"strings"
	"time"
)

// Request is a request as the wire saw it.
type Request struct {
	Time                      time.Time
	Method, Path, Query, Body string
	// Write is [IsWrite].
	Write bool
	// Status is what the client was told, or 0 for nothing yet or at all.
	Status int
	// Effect is the fault that struck it, if any.
	Effect Effect
	// Late is that fault's.
	Late time.Duration
}

// IsWrite is true for all but GET, fetching a token and asking Huawei for a price.
func IsWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/token") && !strings.Contains(r.URL.Path, "/bills/ratings/")
}

// Reads matches the requests that only read.
func Reads(r Request) bool { return r.Method == http.MethodGet }

// Writes matches the requests that change something.
func Writes(r Request) bool { return r.Write }

// Fault is a planned mishap.
type Fault struct {
	// Match picks the requests. Nil picks all.
	Match func(Request) bool
	// Skip lets that many pass first. Times is how many it then strikes: 0 means
	// one, and Always all.
	Skip, Times int
	// Before runs when a struck request arrives, for instance as a second writer.
	Before func()
	// Delay holds the request up before it is served.
	Delay  time.Duration
	Effect Effect
	// Late, if not 0, has a request that Refuse or Drop has struck applied after
	// all, that long after it would have been.
	Late time.Duration
	// Status, Header and Body are the reply of Refuse and FailAfter.
	Status int
	Header http.Header
	Body   string
}

// Always is a value of [Fault.Times].
const Always = -1

// Effect is what a fault does to a request.
type Effect string

// The effects. With none, the request is served.
const (
	// Refuse answers with the fault's reply, and applies nothing.
	Refuse Effect = "refuse"
	// Drop closes the connection, and applies nothing.
	Drop Effect = "drop"
	// LoseReply applies the request, then closes the connection.
	LoseReply Effect = "lose reply"
	// FailAfter applies the request, then answers with the fault's reply.
	FailAfter Effect = "fail after"
	// CutBody applies the request, and sends half of the reply.
	CutBody Effect = "cut body"
)

// Reply returns a fault that answers the matching requests with a bare status.
func Reply(status int, match func(Request) bool, times int) Fault {
	return Fault{Match: match, Times: times, Effect: Refuse, Status: status}
}

// mishaps are the faults that [Wire.Chaos] draws from.
var mishaps = []Fault{
	{Effect: Refuse, Status: http.StatusTooManyRequests},
	{Effect: Refuse, Status: http.StatusServiceUnavailable, Body: "<html>upstream connect error</html>"},
	{Effect: FailAfter, Status: http.StatusBadGateway, Body: "<html>bad gateway</html>"},
	{Effect: Drop},
	{Effect: LoseReply},
	{Effect: CutBody},
}
