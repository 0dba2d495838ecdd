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
