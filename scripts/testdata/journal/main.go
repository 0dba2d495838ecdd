// Journal grows a simulated group with the journal that the command would use.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

func main() {
	selector, err := journal.Select(journal.Options{})
	if err != nil {
		log.Fatal(err)
	}
	client, err := config.Open(config.Source{File: os.Args[1]}, nodegroup.WithJournal(selector))
	if err != nil {
		log.Fatal(err)
	}
	selector.Add(client.(nodegroup.Snapshotter))
	resized, err := client.Resize(context.Background(), "workers", nodegroup.By(1))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resized.To)
}
