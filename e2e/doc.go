// Package e2e tests the chart and the server with real Kubernetes programs and the
// stock Cluster Autoscaler. See docs/e2e.md.
package e2e
