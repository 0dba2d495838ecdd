package exoscale_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/exoscale"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func Example() {
	// A real program passes exoscale.ConfigFromEnv(), and needs no HTTP client.
	cloud := exoscalesim.SKS.Open(sim.GroupSpec{Name: "workers", Size: 2})
	client, err := exoscale.New(exoscale.Config{
		Zone:        "de-fra-1",
		ClusterID:   exoscalesim.ClusterID,
		APIKey:      nodegroup.SecretValue(exoscalesim.APIKey),
		APISecret:   nodegroup.SecretValue(cloud.Secret()),
		APIEndpoint: sim.URL,
	}, nodegroup.WithBounds("workers", 0, 10), nodegroup.WithHTTPClient(cloud.HTTPClient()))
	if err != nil {
		log.Fatal(err)
	}

	resized, err := client.Resize(context.Background(), "workers", nodegroup.By(3))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("from", resized.From, "to", resized.To)
	// Output: from 2 to 5
}
