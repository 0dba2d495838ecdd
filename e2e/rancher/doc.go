// Package rancher tests the Rancher driver against a real kube-apiserver, with the Role
// that docs/rancher.md gives. A simulated fleet plays the controllers.
package rancher
