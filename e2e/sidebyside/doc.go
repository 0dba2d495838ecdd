// Package sidebyside benchmarks the stock Cluster Autoscaler with its own provider
// for a cloud, and the same binary with nodegroupctl serve, on the same simulator.
//
// Each benchmark takes minutes, and mostly waits. The script "run" in this directory
// runs many at once. This runs one pair:
//
//	go test -run '^$' -bench 'Idle/rancher/100-nodes' -timeout 0 ./sidebyside
//
// A unit that ends in "-at-least" is a lower bound: the wait for it was given up.
package sidebyside
