package okd

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// imageReader fills in what EC2 knows. Within a run it asks nothing twice.
type imageReader struct {
	cloud *cloud.Client
	asked map[question]bool
	// listing is set once the account's own images have been listed.
	listing *copies.Listing
}

func newImageReader(account cloud.Account) *imageReader {
	return &imageReader{cloud: account.Client, asked: map[question]bool{}}
}

type question struct{ kind, region, value string }

// unasked returns the values that are new, and counts them as asked.
func (r *imageReader) unasked(kind, region string, values []string) (fresh []string) {
	for _, value := range values {
		if q := (question{kind, region, value}); value != "" && !r.asked[q] {
			r.asked[q], fresh = true, append(fresh, value)
		}
	}
	return fresh
}

// confirmAccount stops a run with another account's credentials, to which every
// private image would look missing.
func (r *imageReader) confirmAccount(ctx context.Context, s *Snapshot) error {
	const enough = 20
	byID := cloud.Filter{Name: "instance-id"}
	for _, m := range s.Machines {
		if m.InstanceID != "" && len(byID.Values) < enough {
			byID.Values = append(byID.Values, m.InstanceID)
		}
	}
	for _, f := range []cloud.Filter{byID, {Name: "tag-key", Values: []string{clusterTag(s.InfraID)}}} {
		if len(f.Values) == 0 {
			continue
		}
		if instance, found, err := r.cloud.FindInstance(ctx, s.Region, f); found || err != nil {
			s.Account = instance.Account
			return err
		}
	}
	return finding.Problemf(finding.WrongAccount, "Give the cluster its account in amiferry.yaml, or use that account's credentials, for example with AWS_PROFILE.",
		"these AWS credentials see no instance of %s in %s, so nothing was copied or written", s.InfraID, s.Region)
}

// read looks up what the sets name. With a command it also looks up the ids
// that the command may write.
func (r *imageReader) read(ctx context.Context, s *Snapshot, cmd rollout.Command) error {
	sets := slices.DeleteFunc(slices.AppendSeq(make([]MachineSet, 0, len(s.Sets)+1), s.allSets), func(set MachineSet) bool {
		return set.Invalid != "" || set.Skip != "" && !set.Suspended && cmd.Verb == ""
	})

	var types []string
	ids := append([]string{cmd.To}, s.Settings.Deny...)
	for _, m := range s.Machines {
		if m.Canary {
			ids = append(ids, m.AMI.ID)
		}
	}
	for _, set := range sets {
		types, ids = append(types, set.Spec.InstanceType), append(ids, set.Spec.AMI.named())
		if cmd.Verb == rollout.Rollback || set.Marks.Advanced != "" || set.Marks.Pinned != "" {
			ids = append(ids, set.previous().ID)
		}
		if doc, ok := s.Catalog.For(set.OSStream); ok {
			for _, amis := range doc.AMIs {
				ids = append(ids, amis[s.Region].ID)
			}
		}
	}
	types = r.unasked("type", s.Region, types)
	if err := parallel.Do(
		func() error { return r.readLocal(ctx, s, sets, ids) },
		func() error {
			found, err := r.cloud.InstanceTypes(ctx, s.Region, types...)
			maps.Copy(s.Types, found)
			return err
		},
	); err != nil {
		return err
	}
	r.readUpstream(ctx, s, sets)

	// A healthy cluster needs no target, so it is spared this call. Later clusters must learn of any copy that was disabled.
	if r.listing == nil && (cmd.Verb != "" || s.Gates.Followed || newPlanner(*s).needsTargets()) {
		if err := r.listOwn(ctx, s); err != nil {
			return err
		}
		r.readUpstream(ctx, s, sets)
	}
	return nil
}

// readAll is read for a caller that needs every candidate, and no doubt about any.
func (r *imageReader) readAll(ctx context.Context, s *Snapshot) error {
	if err := r.listOwn(ctx, s); err != nil {
		return err
	}
	for _, img := range s.Local {
		s.Account = img.Owner
	}
	err := r.read(ctx, s, rollout.Command{})
	return cmp.Or(err, s.UpstreamErr)
}

func (r *imageReader) readLocal(ctx context.Context, s *Snapshot, sets []MachineSet, ids []string) error {
	found, err := r.cloud.ImagesByID(ctx, s.Region, r.unasked("image", s.Region, ids)...)
	maps.Copy(s.Local, found)
	for _, set := range sets {
		ami := set.Spec.AMI
		_, done := s.Filtered[ami.String()]
		if err != nil || done || ami.ID != "" || len(ami.Filters) == 0 || set.ControlPlane && !s.repairsControlPlane() {
			continue
		}
		// As the provider does: any owner, and the newest wins.
		matches, err := r.cloud.Images(ctx, s.Region, cloud.Query{Filters: ami.Filters, HideDeprecated: true})
		match := FilterMatch{Err: err}
		if len(matches) > 0 {
			newest := slices.MaxFunc(matches, image.ByAge)
			match.ID, s.Local[newest.ID] = newest.ID, newest
		}
		s.Filtered[ami.String()] = match
	}
	return err
}

// readUpstream looks in each source region for the wanted and the denied sources,
// and for the ids that mean nothing in the cluster's region.
func (r *imageReader) readUpstream(ctx context.Context, s *Snapshot, sets []MachineSet) {
	p := newPlanner(*s)
	ids := map[string][]string{}
	for _, set := range sets {
		if w := p.want(set); w.exists() {
			ids[w.source.Region] = append(ids[w.source.Region], w.source.ID)
			if _, local := s.Local[set.Spec.AMI.ID]; !local {
				ids[w.source.Region] = append(ids[w.source.Region], set.Spec.AMI.ID)
			}
		}
	}
	for _, region := range slices.Sorted(maps.Keys(ids)) {
		ids[region] = append(ids[region], s.Settings.Deny...)
		for _, c := range p.installerCopies {
			ids[region] = append(ids[region], c.source.ID)
		}
		found, err := r.cloud.ImagesByID(ctx, region, r.unasked("upstream", region, ids[region])...)
		maps.Copy(s.Upstream, found)
		if err != nil {
			s.UpstreamErr = err
		}
	}
}

func (r *imageReader) listOwn(ctx context.Context, s *Snapshot) error {
	own, err := r.cloud.OwnImages(ctx, s.Region, image.TagSourceImage, image.TagInstallerSource)
	if err != nil {
		return err
	}
	for _, img := range own {
		s.Local[img.ID] = img
	}
	r.listing = &copies.Listing{AsOf: s.Wall, Copies: image.Copies(own)}
	return nil
}

func newSnapshot() Snapshot {
	return Snapshot{
		Local: map[string]image.Image{}, Upstream: map[string]image.Image{}, Filtered: map[string]FilterMatch{},
		Created: map[string]error{}, Types: compat.Types{}, Copies: map[image.Ref]copies.Result{},
	}
}
