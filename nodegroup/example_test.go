package nodegroup_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

// connect stands in for a cloud's constructor, such as scaleway.New.
func connect(opts ...nodegroup.Option) *nodegroup.Client {
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "workers", Size: 3, MinSize: 1, MaxSize: 10}}}).Client(opts...)
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func ExampleClient_Groups() {
	groups, err := connect(nodegroup.WithBounds("workers", 2, 20)).Groups(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, group := range groups {
		fmt.Println(group.Name, group.MinSize, group.TargetSize, group.MaxSize)
	}
	// Output: workers 2 3 20
}

func ExampleClient_Resize() {
	ctx, client := context.Background(), connect()

	resized, err := client.Resize(ctx, "workers", nodegroup.To(5))
	fmt.Println(resized.From, resized.To, err)

	// A lower target never costs a running machine.
	_, err = client.Resize(ctx, "workers", nodegroup.To(2))
	fmt.Println(errors.Is(err, nodegroup.ErrWouldRemoveNodes))
	// Output:
	// 3 5 <nil>
	// true
}

func ExampleClient_DeleteNodes() {
	ctx, client := context.Background(), connect()
	drained := []nodegroup.NodeRef{{Name: "workers-2"}}

	// The second call changes nothing.
	for range 2 {
		deletions, err := client.DeleteNodes(ctx, "workers", drained)
		fmt.Println(deletions[0].Outcome, err)
	}
	// Output:
	// accepted <nil>
	// gone <nil>
}

func ExampleClient_Locate() {
	ctx, client := context.Background(), connect()

	node, err := client.Locate(ctx, nodegroup.NodeRef{Name: "workers-1"})
	fmt.Println(node.Group, node.State, err)

	_, err = client.Locate(ctx, nodegroup.NodeRef{ProviderID: "k3s://pi"})
	fmt.Println(errors.Is(err, nodegroup.ErrNotFound))
	// Output:
	// workers running <nil>
	// true
}

func ExampleClient_Template() {
	client := connect(nodegroup.WithTemplate("workers", nodegroup.Template{Reserved: nodegroup.Resources{MilliCPU: 250}}))
	template, err := client.Template(context.Background(), "workers")
	fmt.Println(template.Capacity.MilliCPU, template.Allocatable().MilliCPU, err)
	// Output: 2000 1750 <nil>
}

func ExampleClient_Price() {
	client := connect(nodegroup.WithPrice("workers", nodegroup.Price{PerHour: 0.06, Currency: "EUR"}))
	fmt.Println(client.Price(context.Background(), "workers"))
	// Output: {0.06 EUR} <nil>
}

func ExampleClient_Run() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client := connect()
	go client.Run(ctx)

	// Only the first read can wait for the cloud.
	nodes, err := client.Nodes(ctx, "workers")
	fmt.Println(len(nodes), err)
	// Output: 3 <nil>
}

func ExampleWait() {
	ctx, client := context.Background(), connect()
	if _, err := client.Resize(ctx, "workers", nodegroup.By(1)); err != nil {
		log.Fatal(err)
	}
	nodes, err := nodegroup.Wait(ctx, client, "workers")
	fmt.Println(len(nodes), nodes[3].State, err)
	// Output: 4 running <nil>
}

func ExampleWatch() {
	for event, err := range nodegroup.Watch(context.Background(), connect()) {
		if err != nil {
			log.Print(err)
		} else if event.Node.ID != "" {
			fmt.Println(event.Type, event.Node.Name, event.Node.State)
			break
		}
	}
	// Output: added workers-1 running
}
