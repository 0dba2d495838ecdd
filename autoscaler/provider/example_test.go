package provider_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nodegroupkit/nodegroupkit/autoscaler/provider"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func ExampleNew() {
	// In a real build, the client is that of a cloud's package, or of package config.
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "workers", Size: 2, MinSize: 1, MaxSize: 5}}}).Client()
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	p := provider.New(client, provider.Options{})
	for _, group := range p.NodeGroups(ctx) {
		fmt.Println(group.Id(), group.MinSize(ctx), group.MaxSize(ctx))
	}
	if err := p.Cleanup(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: workers 1 5
}
