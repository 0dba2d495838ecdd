package scaleway_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/scaleway"
)

func Example() {
	// A simulator stands in for Scaleway. A real program passes scaleway.ConfigFromEnv().
	cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "workers", Size: 3, Max: 10})
	config := scaleway.Config{ClusterID: scalewaysim.ClusterID, Region: "fr-par", SecretKey: nodegroup.SecretValue(cloud.Secret()), APIURL: sim.URL}

	client, err := scaleway.New(config, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	if err != nil {
		log.Fatal(err)
	}
	resized, err := client.Resize(context.Background(), "workers", nodegroup.By(2))
	fmt.Println(resized.From, resized.To, err)
	// Output: 3 5 <nil>
}
