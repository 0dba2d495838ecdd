package cloudsim_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/cloudsim"
)

// One cloud is sold out, and the other loses its reply.
func Example() {
	t := new(testing.T) // A test passes its own.
	groups := []cloudsim.Group{{Name: "gpu", MaxSize: 4}}
	verda := cloudsim.Start(t, cloudsim.Config{Kind: cloudsim.DataCrunch, Prefix: "verda/", Groups: groups})
	scw := cloudsim.Start(t, cloudsim.Config{Kind: cloudsim.Scaleway, Prefix: "scw/", Groups: groups})
	verda.SetStock("gpu", 0)
	scw.Inject(cloudsim.Fault{Match: cloudsim.Writes, Applied: true})

	ctx, client := context.Background(), cloudsim.Join(t, []*cloudsim.Cloud{verda, scw})
	_, err := client.Resize(ctx, "verda/gpu", nodegroup.By(2))
	if errors.Is(err, nodegroup.ErrNoCapacity) {
		_, err = client.Resize(ctx, "scw/gpu", nodegroup.By(2))
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(verda.Machines("gpu")), len(scw.Machines("gpu")), len(scw.Requests(cloudsim.Writes)))
	// Output: 0 2 1
}
