package sim

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// maxLog bounds the request log of a simulator that runs for long.
const maxLog = 200_000

// Wire is the network and gateway in front of a face: it logs requests, and makes
// them slow, throttled or lost.
type Wire struct {
	serving inFlight

	mu        sync.Mutex
	face      http.Handler
	secret    string
	latency   time.Duration
	faults    []*Fault
	chaos     *rand.Rand
	chaosRate float64
	limit     *rate.Limiter
	limited   func(Request) bool
	log       []*Request
}

func newWire() *Wire { return &Wire{secret: NewID()} }

func (w *Wire) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// Serve sets the face.
func (w *Wire) Serve(face http.Handler) { w.locked(func() { w.face = face }) }

// Face returns the handler given to Serve.
func (w *Wire) Face() (face http.Handler) {
	w.locked(func() { face = w.face })
	return face
}

// Secret returns the credential that the face accepts now, a UUID.
func (w *Wire) Secret() (secret string) {
	w.locked(func() { secret = w.secret })
	return secret
}

// Rotate revokes the credential, and any token got with it, for a new one.
func (w *Wire) Rotate() { w.locked(func() { w.secret = NewID() }) }

// SetLatency sets the round trip. A request is served halfway through it.
func (w *Wire) SetLatency(roundTrip time.Duration) { w.locked(func() { w.latency = roundTrip }) }

// Limit answers a bare 429 to the matching requests (nil: all) above a rate.
func (w *Wire) Limit(perSecond float64, burst int, match func(Request) bool) {
	w.locked(func() { w.limit, w.limited = rate.NewLimiter(rate.Limit(perSecond), burst), match })
}

// Inject plans a fault. The first that matches a request strikes it.
func (w *Wire) Inject(fault Fault) {
	fault.Times = cmp.Or(fault.Times, 1)
	w.locked(func() { w.faults = append(w.faults, &fault) })
}

// Chaos strikes that share of all requests with a random fault.
func (w *Wire) Chaos(seed uint64, share float64) {
	w.locked(func() { w.chaos, w.chaosRate = rand.New(rand.NewPCG(seed, 0)), share }) //nolint:gosec // It must be repeatable.
}

// Heal ends all faults, chaos and limits.
func (w *Wire) Heal() { w.locked(func() { w.faults, w.chaos, w.limit = nil, nil, nil }) }

// Requests returns the logged requests that match (nil: all).
func (w *Wire) Requests(match func(Request) bool) (requests []Request) {
	w.locked(func() {
		for _, r := range w.log {
			if match == nil || match(*r) {
				requests = append(requests, *r)
			}
		}
	})
	return requests
}

// ClearLog forgets the requests so far.
func (w *Wire) ClearLog() { w.locked(func() { w.log = nil }) }

// admit logs a request and draws its fate.
func (w *Wire) admit(r *Request) Fault {
	if len(w.log) >= maxLog {
		w.log = slices.Delete(w.log, 0, maxLog/2)
	}
	w.log = append(w.log, r)
	for _, fault := range w.faults {
		if fault.Times == 0 || fault.Match != nil && !fault.Match(*r) {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		if fault.Times > 0 {
			fault.Times--
		}
		return *fault
	}
	if w.limit != nil && (w.limited == nil || w.limited(*r)) && !w.limit.Allow() {
		return Fault{Effect: Refuse, Status: http.StatusTooManyRequests}
	}
	if w.chaos != nil && w.chaos.Float64() < w.chaosRate {
		return mishaps[w.chaos.IntN(len(mishaps))]
	}
	return Fault{}
}

// exchange carries a request to the face and back. A request that has left is
// served whether or not its sender still waits. No reply means a dead connection.
func (w *Wire) exchange(r *http.Request, body []byte) (reply *httptest.ResponseRecorder, cut bool) {
	logged := &Request{
		Time: time.Now(), Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery, Body: string(body),
		Write: IsWrite(r),
	}
	w.mu.Lock()
	fault, face, latency := w.admit(logged), w.face, w.latency
	logged.Effect, logged.Late = fault.Effect, fault.Late
	w.mu.Unlock()

	time.Sleep(latency/2 + fault.Delay)
	if fault.Before != nil {
		fault.Before()
	}
	reply = httptest.NewRecorder()
	r.Body = io.NopCloser(bytes.NewReader(body))
	if fault.Effect != Refuse && fault.Effect != Drop {
		face.ServeHTTP(reply, r)
	} else if fault.Late > 0 {
		w.serving.Go(func() {
			time.Sleep(fault.Late)
			face.ServeHTTP(httptest.NewRecorder(), r)
		})
	}
	time.Sleep(latency / 2)

	switch {
	case fault.Effect == Drop, fault.Effect == LoseReply, fault.Effect == CutBody && reply.Body.Len() == 0:
		return nil, false
	case fault.Effect == Refuse, fault.Effect == FailAfter:
		reply = httptest.NewRecorder()
		maps.Copy(reply.Header(), fault.Header)
		reply.WriteHeader(fault.Status)
		reply.Body.WriteString(fault.Body)
	}
	w.locked(func() { logged.Status = reply.Code })
	reply.Header().Set("Content-Length", strconv.Itoa(reply.Body.Len()))
	if fault.Effect == CutBody {
		reply.Body.Truncate(reply.Body.Len() / 2)
	}
	return reply, fault.Effect == CutBody
}
