package okd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Usage implements cluster.ImageUser. It reads what a run reads, so that it can
// ask the release policy what a run could choose.
func (p Platform) Usage(ctx context.Context, req cluster.Request) (u prune.Usage, err error) {
	s := newSnapshot()
	s.Wall, s.Settings = p.Clock.Now(), req.Settings
	if s.Identity, err = Identify(ctx, req.Client); err != nil {
		return u, err
	}
	s.Now = req.Client.ClusterTime(p.Clock.Now())
	if err := readCluster(ctx, req.Client, &s); err != nil {
		return u, err
	}
	u.Claim = image.ClusterClaim(s.InfraID)
	if !s.Paused {
		u.Prune = req.Settings.Prune
	}
	u.OtherRegions = []string{s.Region}
	for set := range s.allSets {
		u.OtherRegions = append(u.OtherRegions, s.regionOf(set))
	}
	if u.Named, err = p.named(ctx, s); err != nil {
		return u, err
	}

	s.Key, s.Sets = p.Account.Key(s.Region), append(s.Sets, imaginedSets(s.Catalog)...)
	if err := newImageReader(p.Account).readAll(ctx, &s); err != nil {
		return u, err
	}
	nodes, _ := readNodes(ctx, req.Client, s.Machines) // without them, the verdicts so far stand
	s.linkNodes(nodes)
	if p.readTrials(ctx, &s, false); s.LedgerErr != nil {
		return u, s.LedgerErr
	}
	planner := newPlanner(s)
	for set := range s.allSets {
		if w := planner.want(set); w.exists() {
			u.Wanted = append(u.Wanted, w.source.Ref)
			for _, w := range planner.possiblePublishers(w) {
				for _, need := range []rollout.Need{rollout.Advance, rollout.Repair, anyRelease} {
					u.Fallbacks = append(u.Fallbacks, planner.policy(w).Keep(planner.options(set, w, need))...)
				}
				g := planner.group(set, ruling{want: w})
				g.Current = rollout.Offer{}
				if proven, ok := planner.in().Safest(g, g.Floor); ok && (s.Settings.Gated() || s.Settings.BootsCanary()) {
					u.Fallbacks = append(u.Fallbacks, proven.Value)
				}
			}
		}
	}
	return u, nil
}

// possiblePublishers covers a source that is hidden for now. Its publisher may then be that of any CoreOS copy.
func (p *planner) possiblePublishers(w want) []want {
	if w.owner != "" {
		return []want{w}
	}
	possible := map[want]bool{w: true}
	for _, c := range p.copies {
		if release.IsVersion(c.Release()) {
			w.owner, w.family = c.SourceOwner, c.Family()
			possible[w] = true
		}
	}
	return slices.Collect(maps.Keys(possible))
}

// imaginedSets stands for the sets that someone may add: one for each image of the stream.
func imaginedSets(catalog stream.Catalog) (sets []MachineSet) {
	for _, label := range append(slices.Collect(maps.Keys(catalog.Named)), "") {
		sets = append(sets, MachineSet{OSStream: label, Arch: image.X86}, MachineSet{OSStream: label, Arch: image.Arm})
	}
	return sets
}

func (s MachineSet) imagined() bool { return s.Name == "" }

// regionOf is where a set launches, which need not be where its cluster is.
func (s Snapshot) regionOf(set MachineSet) string {
	return cmp.Or(set.Spec.Placement.Region, s.Region)
}

// named says, for each id, which of the cluster's objects names it.
func (p Platform) named(ctx context.Context, s Snapshot) (map[string]string, error) {
	if s.ClusterAPI.Err != nil {
		return nil, s.ClusterAPI.Err
	}
	named, resolved := map[string]string{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(s.ClusterAPI.Templates)) {
		named[s.ClusterAPI.Templates[name].imageID()] = "awsmachinetemplate/" + name
	}
	for _, m := range s.Machines {
		named[m.AMI.named()] = m.Object()
	}
	for set := range s.allSets {
		named[set.previous().named()] = "the " + rollout.AnnotationPrevious + " of " + set.Object()
	}
	for set := range s.allSets {
		if set.Invalid != "" && set.Template == "" { // a template that is missing names no image
			return nil, fmt.Errorf("%s: %s", set.Object(), set.Invalid)
		}
		ami, region := set.Spec.AMI, s.regionOf(set)
		named[ami.named()] = set.Object()
		if ami.ID != "" || len(ami.Filters) == 0 || resolved[region+ami.String()] {
			continue
		}
		resolved[region+ami.String()] = true
		matches, err := p.Account.Images(ctx, region, cloud.Query{Owners: []string{cloud.Self}, Filters: ami.Filters, Disabled: true})
		if err != nil {
			return nil, err
		}
		for _, img := range matches {
			named[img.ID] = "the filter of " + set.Object()
		}
	}
	return named, nil
}
