// Package metrics exposes what nodegroup clients do and see to Prometheus.
//
// [Activity] counts requests, writes and failed scale-ups, and [Groups] reports the state
// of the groups. Each label has a bounded number of values: none holds a node's ID, a URL
// or a cloud's message. docs/autoscaler.md lists the metrics.
package metrics
