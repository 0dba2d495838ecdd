// Library grows a simulated group, as a user's first program would.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// The program has its own use for k8s.io/api, at its own version.
var _ corev1.Node

func main() {
	ctx := context.Background()
	client, err := config.Open(config.Source{File: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := client.Resize(ctx, "workers", nodegroup.By(2)); err != nil {
		log.Fatal(err)
	}
	nodes, err := nodegroup.Wait(ctx, client, "workers")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(nodes))
}
