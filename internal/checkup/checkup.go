// Package leftovers lets doctor ask a driver what a group's machines have left in the
// cloud. Finding out takes further requests, so a driver does it only in a list whose
// context asks for it.
package leftovers

import "context"

// Volume is a disk that was made for a machine, and that no machine has now.
type Volume struct {
	// Group is the group's ID.
	Group    string
	ID, Name string
	GB       int
	// Trashed volumes hold quota. The others are billed too.
	Trashed bool
}

// Report is a driver's answer. It stays zero on a cloud where machines leave nothing.
type Report struct {
	Volumes []Volume
	Err     error
}

type key struct{}

// Ask returns a context for one list of groups, which fills in the report.
func Ask(ctx context.Context, report *Report) context.Context {
	return context.WithValue(ctx, key{}, report)
}

// Asked returns the report to fill in, or nil.
func Asked(ctx context.Context) *Report {
	report, _ := ctx.Value(key{}).(*Report)
	return report
}
