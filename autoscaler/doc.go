// Package autoscaler answers what Cluster Autoscaler asks of a cloud provider, over
// any [nodegroup.NodeGroupClient].
//
// The autoscaler deletes without a drain every instance that matches no Node or has
// an error, and abandons its whole loop when one answer fails. An [Adapter] holds
// the rules that follow from that, which docs/autoscaler.md lists. Package
// externalgrpc serves it to the stock autoscaler, and the module
// autoscaler/provider links it into a build of your own.
package autoscaler
