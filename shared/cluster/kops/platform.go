// Package kops reads a kops cluster, from its manifests or from its Auto Scaling
// groups, for bootcheck to judge. It never writes: kops would overwrite an edit
// to a launch template, and the state store has no lock.
package kops

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/cluster/selfmanaged"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/deny"
)

// Platform is kops on AWS, whose groups amiferry reads through AWS alone.
type Platform struct {
	// Organization is the config of all accounts.
	Organization config.Config
	Account      cloud.Account
	Checker      bootcheck.Checker
	Denials      *deny.Finder
	Ledger       ledger.Store
}

// Kind implements cluster.Platform.
func (Platform) Kind() config.Kind { return config.Kops }

// Rights implements cluster.Platform.
func (Platform) Rights(c config.Cluster) []kube.Right {
	if !c.HasCredential() {
		return nil
	}
	return []kube.Right{{Resource: kube.Nodes, Verbs: []string{"list"}}, {Resource: karpenter.Classes, Verbs: []string{"list"}}}
}

// Detect implements cluster.Platform.
func (Platform) Detect(ctx context.Context, c *kube.Client) (config.Cluster, bool, error) {
	cm, err := kube.Get[struct {
		Data map[string]string `json:"data"`
	}](ctx, c, kube.Resource{Version: "v1", Plural: "configmaps", Namespace: "kube-system"}, "kops-controller")
	if err != nil {
		return config.Cluster{}, false, err
	}
	var settings struct {
		// The state store keeps each cluster in a folder of its name.
		ConfigBase string `json:"configBase"`
		Server     struct {
			Provider struct {
				AWS struct {
					Region string `json:"Region"`
				} `json:"aws"`
			} `json:"provider"`
		} `json:"server"`
	}
	doc, err := input.Single("kops-controller", []byte(cm.Data["config.yaml"]))
	if err != nil || doc.DecodeKnown(&settings) != nil {
		return config.Cluster{}, false, err
	}
	found := config.Cluster{Name: path.Base(settings.ConfigBase), Region: settings.Server.Provider.AWS.Region}
	return found, settings.ConfigBase != "" && found.Region != "", nil
}

// Run checks what each of a cluster's Auto Scaling groups would launch now.
func (p Platform) Run(ctx context.Context, req cluster.Request) (cluster.Outcome, error) {
	c := req.Settings
	groups, err := p.Account.Groups(ctx, c.Region, cloud.Filter{Name: "tag:" + cloud.TagLegacyCluster, Values: []string{c.Name}})
	if err != nil {
		return cluster.Outcome{Partial: true}, err
	}
	if len(groups) == 0 {
		return cluster.Outcome{Partial: true, Findings: []finding.Finding{{
			Cluster: c.Name, Object: "cluster", Reason: finding.NoGroupsFound, State: finding.Attention,
			Message: fmt.Sprintf("No Auto Scaling group in %s has the tag %s=%s, so nothing was checked.", c.Region, cloud.TagLegacyCluster, c.Name),
			Next:    "Check the cluster's name and region in amiferry.yaml, and that these credentials are for its account.",
		}}}, nil
	}
	return selfmanaged.Checker{Organization: p.Organization, Account: p.Account, Checker: p.Checker, Denials: p.Denials, Advise: p.Advise}.Check(ctx, c, groups)
}

// Owns implements cluster.GroupMaker.
func (Platform) Owns(c config.Cluster, g cloud.Group) bool {
	return g.Tags[cloud.TagLegacyCluster] == c.Name
}

// ClusterOf implements cluster.GroupMaker. Other installers set cloud.TagLegacyCluster too, so it takes both tags.
func (Platform) ClusterOf(tags map[string]string) string {
	if tags[cloud.TagInstanceGroup] == "" {
		return ""
	}
	return tags[cloud.TagLegacyCluster]
}

// Advise implements cluster.GroupMaker.
func (p Platform) Advise(s bootcheck.Subject) bootcheck.Subject {
	if name := p.ClusterOf(s.Tags); name != "" {
		s.Cluster, s.ParameterPrefix = name, ParameterPrefix
		s.Steps = strings.Join([]string{
			"Make the change in the instance group (spec.image, machineType, mixedInstancesPolicy or rootVolumeSize), then roll it out:",
			finding.Command("kops", "edit", "instancegroup", s.Tags[cloud.TagInstanceGroup], "--name", name),
			finding.Command("kops", "update", "cluster", "--name", name, "--yes"),
			finding.Command("kops", "rolling-update", "cluster", "--name", name, "--instance-group", s.Tags[cloud.TagInstanceGroup], "--yes"),
		}, "\n")
	}
	return s
}
