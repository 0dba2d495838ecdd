// Package ranchersim is the Kubernetes API of a Rancher server over a simulated
// fleet. The fleet plays Rancher's and Cluster API's controllers, and its target is
// the replicas of a pool's MachineSet.
package ranchersim

import (
	"fmt"
	"net/http"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// The simulated cluster. Foreign groups are in another one, in the same namespace.
const (
	ClusterName = "demo"
	Namespace   = "fleet-default"

	foreignClusterName = "neighbour"
)

// The versions of Cluster API.
const (
	V1Beta1 = "v1beta1"
	V1Beta2 = "v1beta2"
)

// Face is Rancher 2.14 as its source suggests it acts.
var Face = sim.Face{
	Name: "rancher",
	Behavior: sim.Behavior{
		ServerTime: 20 * time.Second, BootTime: 90 * time.Second, DeleteTime: 15 * time.Second,
		Shortage: sim.ShortageFailsMachine, ReplacesFailedAfter: 10 * time.Second, CountsDeleting: true,
	},
	Handler: func(cloud *sim.Cloud) http.Handler { return newServer(cloud) },
	Config: func(cloud *sim.Cloud, url string) string {
		entry := fmt.Sprintf("rancher:\n  url: %s\n  token: %q\n  clusterName: %s\n", url, cloud.Secret(), ClusterName)
		for _, g := range cloud.Groups() {
			if g.HasGPUs() && !g.Foreign {
				// Rancher has no prices.
				return entry + fmt.Sprintf("groups:\n  %q: {price: {perHour: 1.5, currency: EUR}}\n", g.Name)
			}
		}
		return entry
	},
}

// Variants returns Face, and each behaviour that is not verified in its other positions.
func Variants() []sim.Face {
	return []sim.Face{
		Face,
		serving(Face.Vary("v1beta1, failed machines stay", func(b *sim.Behavior) { b.ReplacesFailedAfter = 0 }), func(s *Server) { s.SetVersion(V1Beta1) }),
		serving(Face.Vary("update but not patch", func(*sim.Behavior) {}), func(s *Server) { s.Forbid("patch clusters", "patch machines") }),
		Face.Vary("slow controllers", func(b *sim.Behavior) { b.OperationTime, b.AppliesLate = time.Second, true }),
		Face.Vary("lagging lists", func(b *sim.Behavior) { b.ListLag = time.Second }),
	}
}

func serving(face sim.Face, prepare func(*Server)) sim.Face {
	face.Handler = func(cloud *sim.Cloud) http.Handler {
		server := newServer(cloud)
		prepare(server)
		return server
	}
	return face
}

// ProviderID returns the provider ID of the machine's Node.
func ProviderID(m sim.Machine) string { return "rke2://" + m.Name }

// NodeLabels returns the labels that tie the machine's Node to it.
func NodeLabels(m sim.Machine) map[string]string {
	return map[string]string{"rke.cattle.io/machine": m.ID}
}

// NodeAnnotations returns the annotations that tie the machine's Node to it. The
// Cluster Autoscaler's own provider knows a node by nothing else.
func NodeAnnotations(m sim.Machine) map[string]string {
	return map[string]string{"cluster.x-k8s.io/machine": m.Name, "cluster.x-k8s.io/cluster-name": ClusterName}
}

// CloudConfig returns the cloud-config file of the Cluster Autoscaler's own provider.
func CloudConfig(cloud *sim.Cloud, url string) string {
	return fmt.Sprintf("url: %s\ntoken: %q\nclusterName: %s\nclusterNamespace: %s\n", url, cloud.Secret(), ClusterName, Namespace)
}
