// Package doctor finds what is wrong with a configuration, and says how to mend it.
// It only reads.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/checkup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Status is the verdict of a check.
type Status string

// The verdicts. Only a fault makes the command fail.
const (
	OK      Status = "ok"
	Note    Status = "note"
	Warning Status = "warning"
	Fault   Status = "fault"
)

// Finding is the result of one check.
type Finding struct {
	// Cloud is empty for the configuration as a whole, and Group for a cloud as a whole.
	Cloud  string `json:"cloud,omitempty"`
	Group  string `json:"group,omitempty"`
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix says how to mend a warning or fault.
	Fix string `json:"fix,omitempty"`
	// Differences are between a template and the Nodes, and Override is the YAML that ends them.
	Differences []inventory.Difference `json:"differences,omitempty"`
	Override    string                 `json:"override,omitempty"`
}

// report gathers the findings about one cloud or group.
type report struct {
	cloud, group string
	findings     []Finding
}

func (r *report) add(status Status, check, fix, format string, args ...any) {
	r.findings = append(r.findings, Finding{Cloud: r.cloud, Group: r.group, Check: check, Status: status, Detail: fmt.Sprintf(format, args...), Fix: fix})
}

func (r *report) last() *Finding { return &r.findings[len(r.findings)-1] }

func (r *report) ok(check, format string, args ...any) { r.add(OK, check, "", format, args...) }

// Unloadable is all that can be said of a configuration that does not load.
func Unloadable(err error) []Finding {
	var whole report
	whole.add(Fault, "config", "Correct it as the message says. docs/configuration.md lists every setting.", "%s", cause(err))
	return whole.findings
}

// Examine runs every check that the earlier ones leave possible.
func Examine(ctx context.Context, clouds []config.Cloud, cluster Cluster, opts ...nodegroup.Option) []Finding {
	var whole report
	exams := make([]*exam, len(clouds))
	var all sync.WaitGroup
	for i, cloud := range clouds {
		exams[i] = &exam{Cloud: cloud, cluster: cluster, report: report{cloud: cloud.Name}}
		if len(clouds) > 1 {
			exams[i].cloud = fmt.Sprintf("clouds[%d] %s", i, cloud.Name)
		}
		all.Go(func() { exams[i].run(ctx, opts) })
	}
	all.Wait()

	var findings []Finding
	owners := map[string]*exam{}
	for _, e := range exams {
		findings = append(findings, e.findings...)
		for _, group := range e.groups {
			id := e.Prefix + group.ID
			if other := owners[id]; other != nil {
				whole.add(Fault, "scope", "Give one of the clouds a prefix, or remove it if they are the same.", "%s and %s both have a group %q", other.cloud, e.cloud, id)
			}
			owners[id] = e
		}
	}
	cluster.check(&whole)
	return append(findings, whole.findings...)
}

// exam is the examination of one cloud.
type exam struct {
	config.Cloud
	report
	client  *nodegroup.Client
	groups  []nodegroup.Group
	checkup checkup.Report
	cluster Cluster
	// machines is nil if there are no Nodes to go by.
	machines map[string][]inventory.Machine
	// answered says that any reply came, and forbidden that one was a 403.
	answered, forbidden atomic.Bool
}

func (e *exam) observe(attempt transport.Attempt) {
	if attempt.Status != 0 {
		e.answered.Store(true)
	}
	if attempt.Status == http.StatusForbidden {
		e.forbidden.Store(true)
	}
}

// page is the cloud's page of the manual.
func (e *exam) page() string { return "docs/" + e.Name + ".md" }

func (e *exam) run(ctx context.Context, opts []nodegroup.Option) {
	var err error
	if e.client, err = e.Connect(append(slices.Clone(opts), nodegroup.WithObserver(nodegroup.Observer{Attempt: e.observe}))...); err != nil {
		e.add(Fault, "config", "Set what is missing or wrong. "+e.page()+" lists every setting.", "%s", cause(err))
		return
	}
	e.ok("config", "complete")
	began := time.Now()
	if e.groups, err = e.client.Groups(checkup.Ask(ctx, &e.checkup)); err != nil {
		e.diagnose(err)
		return
	}
	e.ok("reach", "listed in %s", time.Since(began).Round(time.Millisecond))
	e.ok("credentials", "accepted")
	e.add(Note, "permissions", "", "may list; the right to write cannot be tested by reading (see %s)", e.page())
	e.checkScope()
	if err := e.checkup.VolumesErr; err != nil {
		e.add(Warning, "volumes", "Check the permissions in "+e.page()+".", "cannot tell whether any are left billing: %s", cause(err))
	}

	e.machines = e.joinNodes(ctx)

	reports := make([]report, len(e.groups))
	var all sync.WaitGroup
	for i, group := range e.groups {
		all.Go(func() { reports[i] = e.examineGroup(ctx, group) })
	}
	all.Wait()
	for _, r := range reports {
		e.findings = append(e.findings, r.findings...)
	}
}

// diagnose says which check a failed list has failed.
func (e *exam) diagnose(err error) {
	check, fix := "reach", "Check that the endpoint is this cloud's API, and the cloud's status page."
	switch {
	case errors.Is(err, nodegroup.ErrDenied) && e.forbidden.Load():
		check, fix = "permissions", "Check that the key is valid and for this account, and grant it the permissions in "+e.page()+"."
	case errors.Is(err, nodegroup.ErrDenied):
		check, fix = "credentials", "Check that the key is whole, has not expired and is for this account, and that this machine's clock is right."
	case errors.Is(err, nodegroup.ErrInvalid):
		check, fix = "config", "Correct it as the message says. "+e.page()+" lists every setting."
	case errors.Is(err, nodegroup.ErrThrottled):
		fix = "Something is using up the account's rate limit. Try again later, or lower rateLimit for the programs that share it."
	case !e.answered.Load():
		fix = "Check the endpoint, its certificate, DNS, the firewall and HTTPS_PROXY."
	}
	e.add(Fault, check, fix, "%s", cause(err))
}

func (e *exam) checkScope() {
	before, autoscaled := len(e.findings), 0
	for _, name := range e.Groups {
		matches := slices.DeleteFunc(slices.Clone(e.groups), func(g nodegroup.Group) bool {
			return g.ID != name && g.Name != name && !slices.Contains(g.Aliases, name)
		})
		// A name that fits several makes them read-only, which their own checks report.
		if len(matches) == 0 {
			e.add(Fault, "scope", "Correct the name, or remove it. 'nodegroupctl groups' lists the groups.", "there are settings for %q, but no such group", name)
		}
	}
	for _, group := range e.groups {
		if group.Autoscaled {
			autoscaled++
		}
	}
	switch {
	case len(e.groups) == 0:
		e.add(Fault, "scope", "Check the cluster, and that it has groups which these credentials may see.", "no groups")
	case autoscaled == 0:
		e.add(Warning, "scope", boundsFix, "no group would be offered to the autoscaler")
	case len(e.findings) == before:
		e.ok("scope", "%d of %d groups are offered to the autoscaler", autoscaled, len(e.groups))
	}
}

// cause is an error without the cloud, operation and group, which a finding has already.
func cause(err error) string {
	typed, ok := errors.AsType[*nodegroup.Error](err)
	if !ok {
		return err.Error()
	}
	bare := *typed
	if bare.Cloud, bare.Op, bare.Group = "", "", ""; bare.Is(nodegroup.ErrInvalid) || bare.Is(errors.ErrUnsupported) {
		bare.Kind = nil
	}
	return bare.Error()
}
