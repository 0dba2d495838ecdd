// Package crosscloud has tests only. Each runs the real client and drivers against the
// simulators of all the clouds on which one kind of fault can happen.
package crosscloud
