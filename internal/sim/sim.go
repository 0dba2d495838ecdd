// Package sim simulates clouds for tests, benchmarks and the demo.
//
// A [Fleet] is the truth about groups and machines, a [Wire] is a faulty network
// in front of it, and a [Face] in a subpackage speaks one cloud's protocol.
// Nothing here imports a driver or runs in the background: time passes when the
// fleet is looked at, so it works under testing/synctest.
package sim

import "net/http"

// Cloud is one simulated account.
type Cloud struct {
	*Fleet
	*Wire
}

// New returns an empty cloud. Call [Wire.Serve] to give it a face.
func New(behavior Behavior) *Cloud {
	return &Cloud{Fleet: NewFleet(behavior), Wire: newWire()}
}

// Face is one cloud's protocol over a fleet, with each behaviour that is not
// verified set one way.
type Face struct {
	// Name is the kind of group, such as "scaleway" or "exoscale-sks". A variant
	// adds a slash and what it changes.
	Name     string
	Behavior Behavior
	// Handler serves the cloud's API. It shows groups and machines that were put
	// straight into the fleet too, and checks credentials against [Wire.Secret].
	Handler func(*Cloud) http.Handler
	// Config returns an entry of the configuration file's "clouds" list, as YAML,
	// for all the fleet's groups that are not foreign, served at url.
	Config func(cloud *Cloud, url string) string
}

// Open returns a cloud with this face and these groups.
func (f Face) Open(groups ...GroupSpec) *Cloud {
	cloud := New(f.Behavior)
	for _, group := range groups {
		cloud.AddGroup(group)
	}
	cloud.Serve(f.Handler(cloud))
	return cloud
}

// Vary returns a copy of the face with a switch in another position.
func (f Face) Vary(name string, change func(*Behavior)) Face {
	f.Name += "/" + name
	change(&f.Behavior)
	return f
}
