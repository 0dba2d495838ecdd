// Package datacrunchsim is DataCrunch's (Verda's) API over a simulated fleet:
// instances, volumes, startup scripts and the catalogue.
package datacrunchsim

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// The simulated project, and what machines that were put straight into the fleet are.
const (
	ClientID     = "simulated-client"
	ClusterName  = "simulated"
	InstanceType = "1H100.80S.30V"
	Location     = "FIN-01"
	Image        = "24.04.base"
	SSHKeyID     = "33333333-3333-4333-8333-333333333333"
	// BasePath follows the server's address in the API's URL.
	BasePath = "/v1"
)

// Face is DataCrunch as its specification and its users' reports suggest it acts.
var Face = sim.Face{
	Name:     "datacrunch",
	Behavior: sim.Behavior{Groupless: true, ServerTime: 5 * time.Second, BootTime: 45 * time.Second, DeleteTime: 3 * time.Second},
	Handler:  quirks{}.handler,
	Config:   config,
}

// quirks are the behaviours that are not verified, and that the fleet has no switch for.
type quirks struct {
	// keepsUnnamedOSVolume only detaches the OS volume if a delete names no volume.
	keepsUnnamedOSVolume bool
	// refusalLeavesVolumes makes a create's volumes before it finds that there is no stock.
	refusalLeavesVolumes bool
	// ignoresPermanence puts volumes in the trash whatever a delete says.
	ignoresPermanence bool
	// listsDiscontinued keeps gone instances in the list, and answers 204 to deleting them.
	listsDiscontinued bool
	// keepsOrdered refuses to delete an instance that has no server yet.
	keepsOrdered bool
	// ignoresFilters lists everything, whatever tag or name is asked for.
	ignoresFilters bool
	// quotesIDs answers a create with a JSON string.
	quotesIDs bool
}

// Variants returns Face, and each behaviour that is not verified in its other positions.
func Variants() []sim.Face {
	vary := func(name string, q quirks, change func(*sim.Behavior)) sim.Face {
		face := Face.Vary(name, change)
		face.Handler = q.handler
		return face
	}
	return []sim.Face{
		Face,
		vary("lagging lists", quirks{keepsOrdered: true, quotesIDs: true}, func(b *sim.Behavior) { b.ListLag = 40 * time.Second }),
		vary("stock fails late", quirks{keepsUnnamedOSVolume: true, listsDiscontinued: true}, func(b *sim.Behavior) {
			b.Shortage, b.ListLag = sim.ShortageFailsMachine, 2*time.Second
		}),
		vary("volumes left behind", quirks{refusalLeavesVolumes: true, ignoresPermanence: true, ignoresFilters: true}, func(b *sim.Behavior) {
			b.DeleteTime = time.Minute
		}),
	}
}

// clusterOf is ClusterName, unless the groups are to differ from another process's.
func clusterOf(cloud *sim.Cloud) string {
	if seed := cloud.Behavior.IDSeed; seed != 0 {
		return fmt.Sprintf("%s-%08x", ClusterName, seed)
	}
	return ClusterName
}

func config(cloud *sim.Cloud, url string) string {
	var entry strings.Builder
	fmt.Fprintf(&entry, `datacrunch:
  clusterName: %s
  clientID: %s
  clientSecret: %q
  apiURL: %s
  defaults:
    instanceType: %s
    locations: [%s]
    image: %s
    sshKeyIDs: [%s]
    script: {inline: "echo joining as $PROVIDER_ID"}
  groups:
`, clusterOf(cloud), ClientID, cloud.Secret(), url+BasePath, InstanceType, Location, Image, SSHKeyID)
	for _, g := range cloud.Groups() {
		if !g.Foreign {
			fmt.Fprintf(&entry, "    - {name: %q, minSize: %d, maxSize: %d}\n", g.Name, g.Min, g.Max)
		}
	}
	return entry.String()
}

var locationInHostname = regexp.MustCompile(`-(fin-0[1-3])-[0-9a-f]+$`)

// ProviderID returns the provider ID that a machine's Node carries under Face.Config.
// Like the node itself, it goes by the hostname.
func ProviderID(m sim.Machine) string {
	location := strings.ToLower(Location)
	if found := locationInHostname.FindStringSubmatch(m.Name); found != nil {
		location = found[1]
	}
	return "verdacloud://" + location + "/" + m.Name
}

// refusal is an error reply.
type refusal struct {
	status        int
	code, message string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, "invalid_request", fmt.Sprintf(format, args...)}
}

func (r *refusal) write(w http.ResponseWriter) {
	sim.WriteJSON(w, r.status, sim.Object{"code": r.code, "message": r.message})
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// nullable is null for an empty string.
func nullable(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
