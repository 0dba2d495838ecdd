package huaweicloud_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/huaweicloud"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func Example() {
	// A simulator stands in for Huawei Cloud. For a real account, start from
	// huaweicloud.ConfigFromEnv() and leave out the HTTP client.
	cloud := huaweicloudsim.CCE.Open(sim.GroupSpec{Name: "workers", Size: 3, Max: 10})
	client, err := huaweicloud.New(huaweicloud.Config{
		ClusterID: huaweicloudsim.ClusterID,
		Region:    "cn-north-4",
		ProjectID: huaweicloudsim.ProjectID,
		AccessKey: nodegroup.SecretValue(huaweicloudsim.AccessKey),
		SecretKey: nodegroup.SecretValue(cloud.Secret()),
	}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	template, err := client.Template(ctx, "workers")
	if err != nil {
		log.Fatal(err)
	}
	resized, err := client.Resize(ctx, "workers", nodegroup.By(2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d -> %d nodes of %s, each with %dm CPU for pods\n", resized.From, resized.To, template.InstanceType, template.Allocatable().MilliCPU)
	// Output: 3 -> 5 nodes of s7.xlarge.2, each with 3920m CPU for pods
}
