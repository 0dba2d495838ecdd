package fake_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func Example() {
	cloud := fake.New(fake.Config{Groups: []fake.Group{{Name: "gpu", MaxSize: 4}}})
	cloud.SetStock("gpu", 1)
	cloud.LoseNextReply(fake.OpGrow)
	client, err := cloud.Client()
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	resized, err := client.Resize(ctx, "gpu", nodegroup.By(2))
	fmt.Println(resized.To, err, len(cloud.Calls(fake.OpGrow)))
	_, err = nodegroup.Wait(ctx, client, "gpu")
	fmt.Println(errors.Is(err, nodegroup.ErrNoCapacity))
	// Output:
	// 2 <nil> 1
	// true
}

// Only a cloud with groups replaces a machine that it has taken away.
func ExampleKind() {
	for _, kind := range []fake.Kind{fake.Plain, fake.Groupless} {
		cloud := fake.New(fake.Config{Kind: kind, Groups: []fake.Group{{Name: "spot", Size: 2, MaxSize: 4}}})
		client, err := cloud.Client()
		if err != nil {
			log.Fatal(err)
		}

		ctx := context.Background()
		nodes, _ := client.Nodes(ctx, "spot")
		cloud.Evict(nodes[0].ID)
		_ = client.Refresh(ctx)
		group, _ := client.Group(ctx, "spot")
		fmt.Println(kind, group.TargetSize)
	}
	// Output:
	// plain 2
	// groupless 1
}
