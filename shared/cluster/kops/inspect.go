package kops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// The tags that kops puts on groups and instances.
const (
	TagCluster       = "KubernetesCluster"
	TagInstanceGroup = "kops.k8s.io/instancegroup"
)

// Inspect checks what each of a cluster's Auto Scaling groups would launch now.
// partial says that something could not be read.
func Inspect(ctx context.Context, f *copies.Service, c config.Cluster) (findings []finding.Finding, partial bool, err error) {
	groups, err := f.Cloud.Groups(ctx, c.Region, cloud.Filter{Name: "tag:" + TagCluster, Values: []string{c.Name}})
	if err != nil {
		return nil, true, err
	}
	if len(groups) == 0 {
		return []finding.Finding{{
			Cluster: c.Name, Object: "cluster", Reason: finding.NoGroupsFound, State: finding.Attention,
			Message: fmt.Sprintf("No Auto Scaling group in %s has the tag %s=%s, so nothing was checked.", c.Region, TagCluster, c.Name),
			Next:    "Check the cluster's name and region in amiferry.yaml, and that these credentials are for its account.",
		}}, true, nil
	}
	slices.SortFunc(groups, func(a, b cloud.Group) int { return strings.Compare(a.Name, b.Name) })
	subjects, problems := bootcheck.FromGroups(ctx, f.Cloud, c.Region, groups)
	for i, s := range subjects {
		subjects[i] = Advise(s)
	}
	findings, partial, err = bootcheck.Check(ctx, f, subjects)
	// A template that is gone was seen to be gone. One that could not be read hides its faults.
	unread := slices.ContainsFunc(problems, func(p finding.Finding) bool { return p.Reason != finding.TemplateMissing })
	return finding.InCluster(c.Name, slices.Concat(problems, findings)), partial || unread, err
}

// ClusterOf names the kops cluster that tags belong to, or is "". Other
// installers set TagCluster too, so it takes both tags.
func ClusterOf(tags map[string]string) string {
	if tags[TagInstanceGroup] == "" {
		return ""
	}
	return tags[TagCluster]
}

// Advise gives a subject kops' own steps, if its tags show that kops made it.
func Advise(s bootcheck.Subject) bootcheck.Subject {
	if cluster := ClusterOf(s.Tags); cluster != "" {
		s.Cluster, s.ParameterPrefix = cluster, ParameterPrefix
		s.Steps = strings.Join([]string{
			"Make the change in the instance group (spec.image, machineType, mixedInstancesPolicy or rootVolumeSize), then roll it out:",
			finding.Command("kops", "edit", "instancegroup", s.Tags[TagInstanceGroup], "--name", cluster),
			finding.Command("kops", "update", "cluster", "--name", cluster, "--yes"),
			finding.Command("kops", "rolling-update", "cluster", "--name", cluster, "--instance-group", s.Tags[TagInstanceGroup], "--yes"),
		}, "\n")
	}
	return s
}
