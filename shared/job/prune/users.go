package prune

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// users is what the configured clusters and mirrors have a use for.
type users struct {
	settings map[image.Claim]*config.Prune
	wanted   map[image.Ref]string
	// clusters is in the config's order, and label gives a claim's name in findings.
	clusters []clusterUsage
	label    map[image.Claim]string
	mirrors  []mirror.View
}

type clusterUsage struct {
	config.Cluster
	usage okd.Usage
	err   error
}

func (p Pruner) readUsers(ctx context.Context) users {
	cfg := p.Mirrors.Ferry.Config
	u := users{settings: map[image.Claim]*config.Prune{}, wanted: map[image.Ref]string{}, label: map[image.Claim]string{}}
	for _, c := range cfg.Clusters {
		// kops shows in launch templates, and bare metal boots no AMI.
		if c.Kind == config.OKD {
			u.clusters = append(u.clusters, clusterUsage{Cluster: c})
		}
	}
	var wg sync.WaitGroup
	for i := range u.clusters {
		wg.Go(func() { u.clusters[i].usage, u.clusters[i].err = p.readCluster(ctx, u.clusters[i].Cluster) })
	}
	survey := p.Mirrors.Survey(ctx, cfg.Mirrors...)
	wg.Wait()

	u.mirrors = survey.Views
	for _, v := range survey.Views {
		// A source that names nothing usable does not say that the last good copy is unwanted.
		if survey.Complete(v) && !finding.Any(v.Findings, finding.Attention) {
			u.settings[v.Claim()] = v.Prune
		}
		for _, w := range v.Wanted {
			u.wanted[w.Ref] = "mirror " + v.Name
		}
	}
	for _, c := range u.clusters {
		if claim := image.ClusterClaim(c.usage.InfraID); c.err == nil {
			u.settings[claim], u.label[claim] = c.Prune, c.Name
			if c.usage.Paused {
				u.settings[claim] = nil
			}
		}
		for _, source := range c.usage.Wanted {
			u.wanted[source] = "cluster " + c.Name
		}
	}
	return u
}

func (p Pruner) readCluster(ctx context.Context, c config.Cluster) (okd.Usage, error) {
	client, _, err := p.Connect(ctx, c)
	if err != nil {
		return okd.Usage{}, err
	}
	defer client.Close()
	return okd.ReadUsage(ctx, client)
}

// unreadIn is the failure of a cluster that may have a use for a region's images.
func (u users) unreadIn(region string) error {
	for _, c := range u.clusters {
		if c.err != nil && cmp.Or(c.Region, region) == region {
			return fmt.Errorf("cluster %s: %w", c.Name, c.err)
		}
	}
	return nil
}

// attribute labels findings with the copy's first configured user.
func (u users) attribute(c image.Copy, findings []finding.Finding) []finding.Finding {
	for _, claim := range c.Claims() {
		if _, read := u.settings[claim]; !read {
			continue
		}
		if name, ok := claim.Mirror(); ok {
			return finding.InMirror(name, findings)
		}
		return finding.InCluster(u.label[claim], findings)
	}
	return findings
}
