package metrics

import (
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	namespace = "nodegroupkit"
	// Past these numbers, further operations and groups are counted as overflow.
	maxOperations = 100
	maxGroups     = 1000
	overflow      = "other"
)

// Activity is a [prometheus.Collector] of requests and failed scale-ups. Any number
// of clients can share one.
type Activity struct {
	requests, retries, throttled, failures *prometheus.CounterVec
	latency, waits                         *prometheus.HistogramVec
	operations, groups                     bounded
}

// NewActivity returns a collector. Register it, and give its [Activity.Observer] to
// [nodegroup.WithObserver].
func NewActivity() *Activity {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	}
	return &Activity{
		requests:   counter("requests_total", "Requests sent to a cloud, retries included.", "cloud", "operation", "code"),
		retries:    counter("request_retries_total", "Requests that repeated an earlier one.", "cloud", "operation"),
		throttled:  counter("requests_throttled_total", "Requests that a cloud refused as too many.", "cloud"),
		failures:   counter("scale_up_failures_total", "Nodes that failed to come up, and increases refused for stock or quota.", "cloud", "group", "reason"),
		latency:    histogram("request_duration_seconds", "Time from sending a request to the last byte of its reply.", "cloud", "operation"),
		waits:      histogram("limiter_wait_seconds", "Time that a request waited for the rate limiter.", "cloud"),
		operations: bounded{limit: maxOperations},
		groups:     bounded{limit: maxGroups},
	}
}

// Observer returns what feeds the collector.
func (a *Activity) Observer() nodegroup.Observer {
	return nodegroup.Observer{Attempt: a.attempt, Failure: a.failure}
}

func (a *Activity) attempt(attempt transport.Attempt) {
	cloud, operation, code := label(attempt.Cloud), a.operations.admit(attempt.Op), "none"
	if attempt.Status != 0 {
		code = strconv.Itoa(attempt.Status)
	}
	a.requests.WithLabelValues(cloud, operation, code).Inc()
	a.latency.WithLabelValues(cloud, operation).Observe(attempt.Duration.Seconds())
	a.waits.WithLabelValues(cloud).Observe(attempt.Waited.Seconds())
	// Adding 0 starts the series, so that a rate shows the first retry or refusal.
	a.retries.WithLabelValues(cloud, operation).Add(oneIf(attempt.Number > 1))
	a.throttled.WithLabelValues(cloud).Add(oneIf(attempt.Throttled))
}

func (a *Activity) failure(cloud, group string, failure nodegroup.Failure) {
	reason := overflow
	switch failure.Reason {
	case nodegroup.ReasonNoCapacity:
		reason = "no_capacity"
	case nodegroup.ReasonQuota:
		reason = "quota"
	}
	a.failures.WithLabelValues(label(cloud), a.groups.admit(group), reason).Inc()
}

func (a *Activity) parts() []prometheus.Collector {
	return []prometheus.Collector{a.requests, a.retries, a.throttled, a.failures, a.latency, a.waits}
}

// Describe implements [prometheus.Collector].
func (a *Activity) Describe(descs chan<- *prometheus.Desc) {
	for _, part := range a.parts() {
		part.Describe(descs)
	}
}

// Collect implements [prometheus.Collector].
func (a *Activity) Collect(metrics chan<- prometheus.Metric) {
	for _, part := range a.parts() {
		part.Collect(metrics)
	}
}

// bounded lets through the first values of a label, up to its limit.
type bounded struct {
	limit int
	mu    sync.Mutex
	seen  map[string]bool
}

func (b *bounded) admit(value string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.seen[value] && len(b.seen) >= b.limit {
		return overflow
	}
	if b.seen == nil {
		b.seen = map[string]bool{}
	}
	b.seen[value] = true
	return label(value)
}

// label makes any text a label's value. Prometheus panics at invalid UTF-8.
func label(value string) string { return strings.ToValidUTF8(value, "\uFFFD") }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
