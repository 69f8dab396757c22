package nodegroup

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
)

const parallelReads = 8

// observe reads the record before the groups, so that whatever another run starts in between outdates it.
func (r *Run) observe(ctx context.Context) error {
	s := &r.s
	r.load(ctx)
	s.now = r.Clock.Now().UTC()
	names, err := r.api.Names(ctx)
	if err != nil {
		return err
	}
	s.groups = nil
	for _, name := range slices.Sorted(slices.Values(names)) {
		s.groups = append(s.groups, &group{live: cloud.NodeGroup{Name: name}})
	}
	errs := parallel.MapLimit(parallelReads, s.groups, func(g *group) (err error) {
		if err = r.readGroup(ctx, g); cloud.IsGone(err) {
			g.entry, err = nil, nil
		}
		return err
	})
	s.groups = slices.DeleteFunc(s.groups, func(g *group) bool { return g.entry == nil })
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	if err := r.readImages(ctx); err != nil {
		return err
	}
	s.learn()
	return nil
}

// readGroup costs one call, unless the group has changed since its updates were last read.
func (r *Run) readGroup(ctx context.Context, g *group) (err error) {
	if g.live, err = r.api.Describe(ctx, g.live.Name); err != nil {
		return err
	}
	g.entry, g.kind = cmp.Or(r.s.Groups[g.live.ARN], &entry{}), eksami.ParseAMIType(g.live.AMIType)
	seen := digest(g.live.Status, g.live.Release, g.live.Modified.String())
	if g.Seen == seen && g.Intent == nil && !g.Last.running() {
		return nil
	}
	g.Seen = seen
	if err := r.readUpdates(ctx, g); err != nil || len(g.updates) == 0 {
		return err
	}
	// An update may have ended since the group was read, which would look like a revert.
	g.live, err = r.api.Describe(ctx, g.live.Name)
	return err
}

// readUpdates finds those since the last that is on record. EKS lists them in no known order, so a new one means reading all.
func (r *Run) readUpdates(ctx context.Context, g *group) error {
	ids, err := r.api.UpdateIDs(ctx, g.live.Name)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	if listed := digest(ids...); listed == g.Listed {
		ids = nil
	} else {
		g.Listed = listed
	}
	if g.Last.running() {
		ids = append(ids, g.Last.ID)
	}
	if g.Intent != nil && g.Intent.ID != "" {
		ids = append(ids, g.Intent.ID)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		u, err := r.api.Update(ctx, g.live.Name, id)
		switch {
		case cloud.IsGone(err) && id == g.Last.ID: // EKS has forgotten it
			g.Last.Ended = r.s.now
		case cloud.IsGone(err):
			g.Listed = ""
		case err != nil:
			return err
		case u.ReplacesNodes && !u.Started.Before(g.Last.Started) && (id != g.Last.ID || g.Last.running()):
			g.updates = append(g.updates, reading{GroupUpdate: u})
		}
	}
	slices.SortStableFunc(g.updates, func(a, b reading) int {
		return cmp.Or(a.Started.Compare(b.Started), compareBools(a.ID != g.Last.ID, b.ID != g.Last.ID), compareBools(a.Status == cloud.UpdateRunning, b.Status == cloud.UpdateRunning))
	})
	if g.Last.ID == "" && g.Release == "" { // what came before the first look is history
		g.updates = g.updates[max(0, len(g.updates)-1):]
	}
	if err := r.readTemplates(ctx, g); err != nil {
		return err
	}
	return r.readShortages(ctx, g)
}

var shortage = regexp.MustCompile(`(?i)capacity|quota|LimitExceeded|CountExceeded|vCPU limit|InsufficientFreeAddresses`)

// readShortages tells nodes that could not be launched from nodes that never joined. EKS has one code for both.
func (r *Run) readShortages(ctx context.Context, g *group) error {
	for i, u := range g.updates {
		for _, name := range g.live.ScalingGroups {
			if !slices.Contains(u.Codes, cloud.NodeCreationFailure) {
				break
			}
			messages, err := r.Account.FailedLaunches(ctx, r.s.settings.Region, name, u.Started)
			if err != nil {
				return err
			}
			if at := slices.IndexFunc(messages, shortage.MatchString); at >= 0 {
				g.updates[i].shortage = messages[at]
			}
		}
	}
	return nil
}

// readImages reads what the groups name, and what their instances run.
func (r *Run) readImages(ctx context.Context) error {
	var lookups []lookup
	var custom []string
	byScalingGroup := map[string]*group{}
	for _, g := range r.s.groups {
		g.instances = map[string]int{}
		for _, name := range g.live.ScalingGroups {
			byScalingGroup[name] = g
		}
		if g.alias() != "" {
			lookups = append(lookups, lookup{g, g.alias(), false}, lookup{g, g.kind.Family.Latest(), false})
			if tried := g.kind.Alias(g.lastTried()); tried != "" {
				lookups = append(lookups, lookup{g, tried, false})
			}
		} else if g.isCustom() {
			custom = append(custom, g.live.Release, g.Release)
			for _, u := range g.updates {
				custom = append(custom, u.Release)
			}
		}
	}
	if len(r.s.groups) == 0 {
		return nil
	}
	region := r.s.settings.Region
	return parallel.Do(
		func() error { return r.lookUp(ctx, lookups) },
		func() error { return r.readCustom(ctx, custom) },
		func() error {
			return r.Account.EachRunning(ctx, region, cloud.Filter{Name: "tag:eks:cluster-name", Values: []string{r.s.settings.EKSCluster}}, func(i cloud.Running) {
				if g := byScalingGroup[i.Tags[cloud.TagScalingGroup]]; g != nil {
					g.instances[i.ImageID]++
				}
			})
		},
	)
}

// lastTried is the release of its latest update, which may not be on record yet.
func (g *group) lastTried() string {
	if n := len(g.updates); n > 0 {
		return g.updates[n-1].Release
	}
	return g.Last.Release
}

// lookup asks for a release's images for a group, and perhaps for its releaseVersion.
type lookup struct {
	group   *group
	alias   eksami.Alias
	version bool
}

// lookUp asks nothing twice, so its calls grow with the distinct releases and not with the groups.
func (r *Run) lookUp(ctx context.Context, lookups []lookup) error {
	s, aliases := &r.s, map[sourceKey][]eksami.Alias{}
	var names []string
	for _, l := range lookups {
		key := l.group.source()
		if s.sources[key] == nil {
			catalog := eksami.NewCatalog(s.settings.Region)
			catalog.Kubernetes, catalog.FIPS = key.kubernetes, key.fips
			s.sources[key] = &catalog
		}
		if aliases[key] = append(aliases[key], l.alias); l.version {
			names = append(names, s.sources[key].VersionParameter(l.alias, l.group.kind.Variant))
		}
	}
	reader := eksami.Reader{Account: r.Account, Ledger: r.Ledger, Remembers: !r.req.DryRun}
	for _, key := range slices.SortedFunc(maps.Keys(aliases), func(a, b sourceKey) int {
		return cmp.Or(strings.Compare(a.kubernetes, b.kubernetes), compareBools(a.fips, b.fips))
	}) {
		if err := reader.Read(ctx, s.sources[key], aliases[key]); err != nil {
			return err
		}
	}
	values, err := r.Account.Parameters(ctx, s.settings.Region, names...)
	for _, name := range names {
		s.versions[name] = values[name]
	}
	return err
}
