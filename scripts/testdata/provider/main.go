// Provider grows a simulated group through the autoscaler's own interface.
package main

import (
	"context"
	"log"
	"os"

	"github.com/nodegroupkit/nodegroupkit/autoscaler/provider"
	"github.com/nodegroupkit/nodegroupkit/config"
)

func main() {
	ctx := context.Background()
	client, err := config.Open(config.Source{File: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	cloud := provider.New(client, provider.Options{})
	before, err := client.Group(ctx, "workers")
	if err != nil {
		log.Fatal(err)
	}
	// Machines that have not joined stand in for an increase once. The autoscaler then asks again.
	for range 10 {
		if err := cloud.Refresh(ctx); err != nil {
			log.Fatal(err)
		}
		if err := cloud.NodeGroups(ctx)[0].IncreaseSize(ctx, 1); err != nil {
			log.Fatal(err)
		}
		if now, err := client.Group(ctx, "workers"); err != nil || now.TargetSize > before.TargetSize {
			return
		}
	}
}
