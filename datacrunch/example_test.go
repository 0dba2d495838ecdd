package datacrunch_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/datacrunch"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func Example() {
	// A simulator stands in for the cloud. A real program starts from datacrunch.ConfigFromEnv().
	cloud := datacrunchsim.Face.Open()
	config := datacrunch.Config{
		ClusterName: "training", APIURL: sim.URL + "/v1",
		ClientID: nodegroup.SecretValue(datacrunchsim.ClientID), ClientSecret: nodegroup.SecretValue(cloud.Secret()),
		Groups: []datacrunch.Group{{
			Name: "h100", MaxSize: 8,
			InstanceType: "1H100.80S.30V", Locations: []string{"FIN-01", "FIN-03"}, Purchase: datacrunch.PreferSpot,
			Image: "24.04.base", SSHKeyIDs: []string{datacrunchsim.SSHKeyID},
			Script: datacrunch.Script{Inline: `echo "joining as $PROVIDER_ID"`},
		}},
	}

	client, err := datacrunch.New(config, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	if err != nil {
		log.Fatal(err)
	}
	resized, err := client.Resize(context.Background(), "h100", nodegroup.By(2))
	fmt.Println(resized.From, resized.To, err)
	// Output: 0 2 <nil>
}
