// Package diagnose looks into a failed launch. The event says only where to
// look: what is reported is what EC2 shows now, and nothing if it shows no fault.
package diagnose

import (
	"context"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// Diagnosis is either a cluster to visit or a report to send.
type Diagnosis struct {
	// Cluster is the configured cluster that the launch belongs to. Its own
	// sweep then reports, so that the event and the schedule do not both tell.
	Cluster string
	Report  notify.Report
}

// Diagnoser looks into the failed launches of one account.
type Diagnoser struct {
	Account   cloud.Account
	Checker   bootcheck.Checker
	Clusters  []config.Cluster
	Platforms []cluster.GroupMaker
}

// Launch diagnoses a launch that failed in a region.
func (d Diagnoser) Launch(ctx context.Context, region string, failed event.LaunchFailed) Diagnosis {
	if failed.Group != "" {
		return d.group(ctx, region, failed.Group)
	}
	return Diagnosis{Report: d.call(ctx, region, failed)}
}

func (d Diagnoser) group(ctx context.Context, region, name string) Diagnosis {
	g, found, err := d.Account.Group(ctx, region, name)
	if !found {
		return Diagnosis{Report: report(region, "groups", nil, true, err)}
	}
	for _, p := range d.Platforms {
		for _, c := range d.Clusters {
			if c.Kind == p.Kind() && c.Region == region && p.Owns(c, g) {
				return Diagnosis{Cluster: c.Name}
			}
		}
		// The groups of a cluster share images, and so fail together: one message covers them.
		if owner := p.ClusterOf(g.Tags); owner != "" {
			out, err := p.Run(ctx, cluster.Request{Settings: config.Cluster{Name: owner, Region: region}})
			return Diagnosis{Report: report(region, "cluster/"+owner, out.Findings, out.Partial, err)}
		}
	}
	subjects, problems := bootcheck.FromGroups(ctx, d.Account.Client, region, []cloud.Group{g})
	findings, partial, err := d.Checker.Check(ctx, subjects)
	return Diagnosis{Report: report(region, "group/"+name, slices.Concat(problems, findings), partial || len(problems) > 0, err)}
}

// call diagnoses RunInstances or CreateFleet. No later event says that such a
// fault was cured, so the report is always partial and has no "ok".
func (d Diagnoser) call(ctx context.Context, region string, failed event.LaunchFailed) notify.Report {
	var attempts cloud.Group
	for _, a := range failed.Attempts {
		attempts.Launches = append(attempts.Launches, cloud.Launch{Template: cloud.TemplateRef(a.Template), ImageID: a.Image, InstanceType: a.InstanceType})
	}
	subjects, problems := bootcheck.FromGroups(ctx, d.Account.Client, region, []cloud.Group{attempts})
	for i, s := range subjects {
		s.Object = "launch/" + region + "/" + s.Image.String()
		if len(failed.VolumeGiB) > 0 {
			s.VolumeGiB = failed.VolumeGiB
		}
		for _, p := range d.Platforms {
			s = p.Advise(s)
		}
		subjects[i] = s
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
	return report(region, scope, findings, true, err)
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
func report(region, scope string, findings []finding.Finding, partial bool, err error) notify.Report {
	findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.State == finding.Warning })
	if err != nil {
		findings, partial = append(findings, finding.FromError("launch/"+region, err)), true
	}
	return notify.Report{Scope: "launch/" + region + "/" + scope, Findings: findings, Partial: partial}
}
