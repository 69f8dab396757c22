// Package diagnose looks into a failed launch. It reports the cause that EC2
// shows now, and where EC2 cannot show one, passes on AWS's own words.
package diagnose

import (
	"context"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// Diagnoser looks into the failed launches of one account.
type Diagnoser struct {
	Account   cloud.Account
	Checker   bootcheck.Checker
	Ledger    ledger.Store
	Clusters  []config.Cluster
	Platforms []cluster.GroupMaker
}

// Launch diagnoses a launch that failed in a region. The report has no findings
// if there is nothing to tell.
func (d Diagnoser) Launch(ctx context.Context, region string, failed event.LaunchFailed) incident.Report {
	if failed.Group != "" {
		return d.group(ctx, failure{LaunchFailed: failed, region: region})
	}
	return d.call(ctx, failure{LaunchFailed: failed, region: region})
}

func (d Diagnoser) group(ctx context.Context, f failure) incident.Report {
	g, found, err := d.Account.Group(ctx, f.region, f.Group)
	if !found && err == nil {
		return incident.Report{}
	}
	f.cluster, f.configured = d.clusterOf(f.region, g)
	var seen incident.Report
	switch {
	case err != nil:
		// Triage sends such a fault only for a name that is a configured cluster's.
		f.configured = f.Fault() == event.FaultOther
		seen = report(f.region, "groups", nil, true, err)
	case f.checkable():
		seen = d.checkGroup(ctx, f, g)
	}
	if f.quoteIn(seen.Findings) || !d.worthTelling(ctx, f, seen) {
		return seen
	}
	subjects, _ := bootcheck.FromGroups(ctx, d.Account.Client, f.region, []cloud.Group{g})
	return d.unconfirmed(ctx, f, subjects, seen)
}

// owner is the cluster that a launch belongs to, if any.
type owner struct {
	platform cluster.GroupMaker
	settings config.Cluster
}

func (d Diagnoser) clusterOf(region string, g cloud.Group) (o owner, configured bool) {
	for _, p := range d.Platforms {
		for _, c := range d.Clusters {
			if c.Kind == p.Kind() && c.Region == region && p.Owns(c, g) {
				return owner{p, c}, true
			}
		}
		if name := p.ClusterOf(g.Tags); name != "" {
			return owner{p, config.Cluster{Name: name, Region: region}}, false
		}
	}
	return owner{}, false
}

// checkGroup checks all the groups of a cluster: they share images, and so fail
// together, and one message covers them.
func (d Diagnoser) checkGroup(ctx context.Context, f failure, g cloud.Group) incident.Report {
	if f.cluster.platform == nil {
		subjects, problems := bootcheck.FromGroups(ctx, d.Account.Client, f.region, []cloud.Group{g})
		findings, partial, err := d.Checker.Check(ctx, subjects)
		return report(f.region, "group/"+g.Name, slices.Concat(problems, findings), partial || len(problems) > 0, err)
	}
	name := f.cluster.settings.Name
	out, err := f.cluster.platform.Run(ctx, cluster.Request{Settings: f.cluster.settings})
	if f.configured && err == nil {
		// In the sweep's own scope, so that the event and the schedule do not both tell. The sweep
		// sees more, such as the controls, the parameters and the nodes' age, so only it clears those.
		return incident.Report{Scope: incident.ClusterScope(name), Findings: out.Findings, Partial: true, Unchecked: []finding.Reason{finding.ImageDenied}}
	}
	return report(f.region, "cluster/"+name, out.Findings, out.Partial, err)
}

// call diagnoses RunInstances or CreateFleet. No later event says that such a
// fault was cured, so the report is always partial and has no "ok".
func (d Diagnoser) call(ctx context.Context, f failure) incident.Report {
	var attempts cloud.Group
	for _, a := range f.Attempts {
		attempts.Launches = append(attempts.Launches, cloud.Launch{Template: cloud.TemplateRef(a.Template), ImageID: a.Image, InstanceType: a.InstanceType})
	}
	region := f.region
	subjects, problems := bootcheck.FromGroups(ctx, d.Account.Client, region, []cloud.Group{attempts})
	for i, s := range subjects {
		s.Object = "launch/" + region + "/" + s.Image.String()
		if len(f.VolumeGiB) > 0 {
			s.VolumeGiB = f.VolumeGiB
		}
		subjects[i] = d.advise(s)
	}
	if len(subjects) > 0 {
		f.cluster, f.configured = d.clusterOf(region, cloud.Group{Tags: subjects[0].Tags})
	}
	findings, _, err := d.Checker.Check(ctx, subjects)
	findings = onePerImage(subjects, findings)
	for _, p := range problems {
		p.Object = "launch/" + region
		// Some autoscalers delete a template soon after use, and that is no fault.
		if p.Reason != finding.TemplateMissing {
			findings = append(findings, p)
		}
	}
	// With a scope for each reason, two faults of one image do not keep clearing each other.
	scope := "calls"
	if len(findings) > 0 {
		scope += "/" + string(findings[0].Reason)
	}
	seen := report(region, scope, findings, true, err)
	if f.quoteIn(seen.Findings) || !d.worthTelling(ctx, f, seen) {
		return seen
	}
	return d.unconfirmed(ctx, f, subjects, seen)
}

func (d Diagnoser) advise(s bootcheck.Subject) bootcheck.Subject {
	for _, p := range d.Platforms {
		s = p.Advise(s)
	}
	return s
}

// onePerImage keeps the first fault of each image, and names the other types
// that fail. An autoscaler tries other types on each call, and each would be news.
func onePerImage(subjects []bootcheck.Subject, findings []finding.Finding) (folded []finding.Finding) {
	for _, s := range subjects {
		if slices.ContainsFunc(folded, func(f finding.Finding) bool { return f.Object == s.Object }) {
			continue
		}
		faults := slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool {
			return f.State == finding.OK || f.State == finding.Warning || !strings.HasPrefix(f.Object+"/", s.Object+"/")
		})
		if len(faults) == 0 {
			continue
		}
		var others []string
		for _, f := range faults[1:] {
			if name, ok := strings.CutPrefix(f.Object, s.Object+"/"); ok && f.Object != faults[0].Object && !slices.Contains(others, name) {
				others = append(others, name)
			}
		}
		first := faults[0]
		first.Object = s.Object
		if len(others) > 0 {
			first.Message += " These types fail too: " + strings.Join(others, ", ") + "."
		}
		folded = append(folded, first)
	}
	return folded
}

// report leaves out warnings: they are not why a launch failed, and nobody has
// asked for this group to be watched.
func report(region, scope string, findings []finding.Finding, partial bool, err error) incident.Report {
	findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.State == finding.Warning })
	if err != nil {
		findings, partial = append(findings, finding.FromError("launch/"+region, err)), true
	}
	return incident.Report{Scope: "launch/" + region + "/" + scope, Findings: findings, Partial: partial, Unswept: true}
}
