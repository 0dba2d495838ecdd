package rancher_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/rancher"
)

func Example() {
	// A simulator stands in for Rancher. With a real one, use rancher.ConfigFromEnv().
	cloud := ranchersim.Face.Open(sim.GroupSpec{Name: "workers", Size: 3, Min: 1, Max: 10})
	config := rancher.Config{URL: sim.URL, Token: nodegroup.SecretValue(cloud.Secret()), ClusterName: "demo"}
	client, err := rancher.New(config, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	for range 2 {
		deletions, err := client.DeleteNodes(ctx, "workers", []nodegroup.NodeRef{{ProviderID: "rke2://workers-2"}})
		if err != nil {
			log.Fatal(err)
		}
		group, err := client.Group(ctx, "workers")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s; the quantity is %d\n", deletions[0].Outcome, group.TargetSize)
	}
	// Output:
	// accepted; the quantity is 2
	// already deleting; the quantity is 2
}
