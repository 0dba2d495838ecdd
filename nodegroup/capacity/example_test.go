package capacity_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func ExampleAcquire() {
	h100 := nodegroup.Template{GPUType: "H100", GPUMemory: 80 << 30, Capacity: nodegroup.Resources{GPUs: 8}}
	cloud := fake.New(fake.Config{Shortage: fake.RefusedResize, Groups: []fake.Group{
		{Name: "paris", MaxSize: 4, Template: h100, Price: nodegroup.Price{PerHour: 20, Currency: "EUR"}},
		{Name: "warsaw", MaxSize: 4, Template: h100, Price: nodegroup.Price{PerHour: 23, Currency: "EUR"}},
	}})
	cloud.SetStock("paris", 0)
	client, err := cloud.Client()
	if err != nil {
		log.Fatal(err)
	}

	need := capacity.Need{Key: "job-7", Nodes: 2, GPUs: 8, GPUMemory: 80 << 30, AllOrNothing: true}
	got, err := capacity.Acquire(context.Background(), client, need)
	if err != nil {
		log.Fatal(err)
	}
	for _, node := range got.Nodes {
		fmt.Println(node.Group, node.State, node.Order)
	}
	// Output:
	// warsaw running job-7
	// warsaw running job-7
}
