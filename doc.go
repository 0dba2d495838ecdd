// Package nodegroupkit lists, grows and shrinks groups of machines on Scaleway,
// DataCrunch, Huawei Cloud, Rancher and Exoscale through one interface, without
// ever removing a running machine that the caller did not name.
//
// This package holds no code. Start with
// [github.com/nodegroupkit/nodegroupkit/nodegroup] for the interface and its
// guarantees, and with a cloud's package, such as
// [github.com/nodegroupkit/nodegroupkit/scaleway], for a constructor.
package nodegroupkit
