// Package rancher tests the Rancher driver against a real kube-apiserver and Cluster API's
// own controllers, with the Role that docs/rancher.md gives. Rancher's controllers, the node
// driver and the kubelets are played by the test.
package rancher
