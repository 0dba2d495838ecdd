package proof

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
)

// A tape holds a simulator's replies, so that a benchmark does not pay for making them.
// It is a transport that records until it is replayed.
type tape struct {
	cloud http.RoundTripper

	mu      sync.Mutex
	replies map[string][]reply
	mark    []byte
}

var rancherMark = regexp.MustCompile(`nodegroupkit/v2 [^"]+`)

// markIn returns the one random value that a driver expects to read back, or nil.
func markIn(r *http.Request) []byte {
	if r.Method != http.MethodPatch {
		return nil
	}
	body, _ := io.ReadAll(r.Body) // It is in memory.
	r.Body = io.NopCloser(bytes.NewReader(body))
	return rancherMark.Find(body)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (c reply) to(r *http.Request) *http.Response {
	return &http.Response{StatusCode: c.status, Header: c.header, Body: io.NopCloser(bytes.NewReader(c.body)), ContentLength: -1, Request: r}
}

func newTape(cloud http.Handler) *tape {
	return &tape{cloud: atOnce(cloud), replies: map[string][]reply{}}
}

func keyOf(r *http.Request) string { return r.Method + r.URL.Path + "?" + r.URL.RawQuery }

func (t *tape) RoundTrip(r *http.Request) (*http.Response, error) {
	mark := markIn(r)
	served, err := t.cloud.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer served.Body.Close()
	body, err := io.ReadAll(served.Body)
	recorded := reply{served.StatusCode, served.Header, body}
	t.mu.Lock()
	defer t.mu.Unlock()
	if mark != nil {
		t.mark = mark
	}
	t.replies[keyOf(r)] = append(t.replies[keyOf(r)], recorded)
	return recorded.to(r), err
}

// replay gives each request's replies in order, and then the last again.
func (t *tape) replay() roundTripper {
	played := map[string]int{}
	var mark []byte
	return func(r *http.Request) (*http.Response, error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		key := keyOf(r)
		replies := t.replies[key]
		if len(replies) == 0 {
			return nil, fmt.Errorf("%s is not on the tape", key)
		}
		played[key]++
		next := replies[min(played[key], len(replies))-1]
		if mark == nil {
			mark = markIn(r)
		} else {
			next.body = bytes.ReplaceAll(next.body, t.mark, mark)
		}
		return next.to(r), nil
	}
}
