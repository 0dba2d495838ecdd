package main

import (
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

// After its upgrade, the program takes up the packages that bring client-go.
var _, _ = journal.New, drain.New
