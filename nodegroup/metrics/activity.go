package metrics

import (
	"cmp"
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

// Activity is a [prometheus.Collector] of requests, writes and failed scale-ups. Any
// number of clients can share one.
type Activity struct {
	requests, retries, throttled, failures, writes *prometheus.CounterVec
	latency, waits                                 *prometheus.HistogramVec
	operations, groups                             bounded

	// mu guards names, and is held to count for a group, so that a rename leaves no series behind.
	mu    sync.Mutex
	names map[groupKey]string
}

type groupKey struct{ cloud, id string }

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
		failures:   counter("scale_up_failures_total", "Nodes that failed to come up, and increases refused for stock or quota.", "cloud", "group", "group_name", "reason"),
		writes:     counter("writes_total", "Requests to change a group, by the cloud's answer.", "cloud", "group", "group_name", "kind", "outcome"),
		latency:    histogram("request_duration_seconds", "Time from sending a request to the last byte of its reply.", "cloud", "operation"),
		waits:      histogram("limiter_wait_seconds", "Time that a request waited for the rate limiter.", "cloud"),
		operations: bounded{limit: maxOperations},
		groups:     bounded{limit: maxGroups},
		names:      map[groupKey]string{},
	}
}

// Observer returns what feeds the collector.
func (a *Activity) Observer() nodegroup.Observer {
	return nodegroup.Observer{Attempt: a.attempt, Failure: a.failure, Write: a.write, Group: a.found}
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

var reasons = map[nodegroup.Reason]string{
	nodegroup.ReasonNoCapacity: "no_capacity", nodegroup.ReasonQuota: "quota", nodegroup.ReasonOther: overflow,
}

// found starts a group's series at 0, so that a rate shows its first write or failure.
func (a *Activity) found(cloud, group, name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key, name := a.key(cloud, group), label(name)
	if key.id != label(group) {
		name = overflow
	}
	if earlier, known := a.names[key]; known && earlier != name {
		// Two names for one ID would break every join on it.
		series := prometheus.Labels{"cloud": key.cloud, "group": key.id}
		a.failures.DeletePartialMatch(series)
		a.writes.DeletePartialMatch(series)
	}
	a.names[key] = name
	for _, reason := range reasons {
		a.failures.WithLabelValues(key.cloud, key.id, name, reason)
	}
	for _, kind := range []nodegroup.WriteKind{nodegroup.WriteGrow, nodegroup.WriteShrink, nodegroup.WriteDelete} {
		for _, outcome := range []nodegroup.WriteOutcome{nodegroup.WriteAccepted, nodegroup.WriteRefused, nodegroup.WriteUnknown} {
			a.writes.WithLabelValues(key.cloud, key.id, name, string(kind), string(outcome))
		}
	}
}

func (a *Activity) key(cloud, group string) groupKey {
	return groupKey{label(cloud), a.groups.admit(group)}
}

func (a *Activity) count(counter *prometheus.CounterVec, cloud, group string, labels ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := a.key(cloud, group)
	counter.WithLabelValues(append([]string{key.cloud, key.id, a.names[key]}, labels...)...).Inc()
}

func (a *Activity) failure(cloud, group string, failure nodegroup.Failure) {
	a.count(a.failures, cloud, group, cmp.Or(reasons[failure.Reason], overflow))
}

func (a *Activity) write(cloud, group string, kind nodegroup.WriteKind, outcome nodegroup.WriteOutcome) {
	a.count(a.writes, cloud, group, string(kind), string(outcome))
}

func (a *Activity) parts() []prometheus.Collector {
	return []prometheus.Collector{a.requests, a.retries, a.throttled, a.failures, a.writes, a.latency, a.waits}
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
