package cli

import (
	"cmp"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// slowCluster is a little over the time after which a read does without the cluster, and says so itself.
const slowCluster = 2100 * time.Millisecond

// showRequest prints the line of --verbose. It has no header, query or body, which may hold secrets.
func (a *app) showRequest(server, what string, status int, took time.Duration) {
	if !a.verbose {
		return
	}
	answer := "no reply"
	if status != 0 {
		answer = strconv.Itoa(status)
	}
	a.errOut.Line(screen.Muted.Sprintf("%s: %s: %s after %s", server, what, answer, took.Round(time.Millisecond)))
}

func (a *app) showRequests() nodegroup.Option {
	return nodegroup.WithObserver(nodegroup.Observer{Attempt: func(attempt transport.Attempt) {
		what := attempt.Op
		if attempt.Number > 1 {
			what += ", attempt " + strconv.Itoa(attempt.Number)
		}
		a.showRequest(attempt.Cloud, what, attempt.Status, attempt.Duration)
	}})
}

// clusterOptions says how to find the cluster, and has its requests shown.
func (a *app) clusterOptions(clouds []config.Cloud) journal.Options {
	options := a.cluster.Options(clouds, false)
	options.WrapTransport = func(next http.RoundTripper) http.RoundTripper {
		return &clusterRequests{a: a, next: cmp.Or(a.clusterTransport, next)}
	}
	return options
}

// clusterRequests shows each request for --verbose, and the first that is slow in any case.
type clusterRequests struct {
	a    *app
	next http.RoundTripper
	slow sync.Once
}

func (c *clusterRequests) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	defer time.AfterFunc(slowCluster, func() {
		c.slow.Do(func() { c.a.errOut.Linef("Waiting for the cluster at %s", request.URL.Host) })
	}).Stop()
	response, err := c.next.RoundTrip(request)
	c.a.showRequest("cluster", request.Method+" "+request.URL.Path, cmp.Or(response, &http.Response{}).StatusCode, time.Since(began))
	return response, err
}

// WrappedRoundTripper lets client-go cancel a request. Without it, that logs a warning.
func (c *clusterRequests) WrappedRoundTripper() http.RoundTripper { return c.next }
