// Package checkup lets doctor ask a driver for what takes further requests to find out:
// whether the cloud has what a group's settings name, and what its machines have left
// behind. A driver looks only in a list whose context asks for it.
package checkup

import "context"

// Report is a driver's answer. It stays zero on a cloud that has nothing to tell.
type Report struct {
	Settings []Setting
	Volumes  []Volume
	// VolumesErr is why Volumes may lack some.
	VolumesErr error
}

// Setting is one of a group's settings, held against the cloud.
type Setting struct {
	// Group is the group's ID, and Name the setting's.
	Group, Name string
	// Fault is empty if the setting is right, and Fix says how to mend it.
	Fault, Fix string
	// Err is why it could not be checked.
	Err error
}

// Volume is a disk that was made for a machine, and that no machine has now.
type Volume struct {
	// Group is the group's ID.
	Group    string
	ID, Name string
	GB       int
	// Trashed volumes hold quota. The others are billed too.
	Trashed bool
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
