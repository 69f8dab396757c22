package karpenter

import (
	"context"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// imageReader fills in what a snapshot says of AWS. It asks nothing twice, so
// its calls grow with the distinct pins and terms, and not with classes or nodes.
type imageReader struct {
	eksami.Reader
	mirrors mirrorami.Reader
	s       *Snapshot
}

func (p Platform) imageReader(s *Snapshot, remembers bool) imageReader {
	s.Organization, s.Denials = p.Mirrors.Organization, p.Mirrors.Denials
	return imageReader{eksami.Reader{Account: p.Account, Ledger: p.Ledger, Remembers: remembers}, mirrorami.Reader{Mirrors: p.Mirrors, Remembers: remembers}, s}
}

// plan reads what the classes name, and then whatever the plan asks for, until it asks for no more.
func (r imageReader) plan(ctx context.Context, makePlan func(Snapshot) Plan) (Plan, error) {
	var aliases []eksami.Alias
	var terms []Term
	for _, c := range r.s.Classes {
		switch alias := c.Alias(); {
		case c.ignored() && r.ownMirror(c) == "":
		case alias == "":
			terms = append(terms, c.Spec.Terms...)
		default:
			aliases = append(aliases, alias, alias.Family().Latest())
		}
	}
	if err := r.readTerms(ctx, terms); err != nil {
		return Plan{}, err
	}
	if err := r.readMirrors(ctx); err != nil {
		return Plan{}, err
	}
	r.readTypes(ctx)
	for plan := (Plan{Lookups: aliases}); ; {
		for _, img := range plan.Unsized {
			if _, known := r.s.Sized[img.ID]; !known {
				r.s.Sized[img.ID] = bootcheck.BySnapshots(ctx, r.Account, r.s.Region, img)
			}
		}
		if err := r.readNames(ctx, plan.Unnamed); err != nil {
			return Plan{}, err
		}
		if err := r.Read(ctx, &r.s.Catalog, plan.Lookups); err != nil {
			return Plan{}, err
		}
		for _, family := range plan.Searches {
			if err := r.Search(ctx, &r.s.Catalog, family); err != nil {
				return Plan{}, err
			}
		}
		if plan = makePlan(*r.s); len(plan.Lookups)+len(plan.Searches)+len(plan.Unsized)+len(plan.Unnamed) == 0 {
			return plan, nil
		}
	}
}

func (r imageReader) readNames(ctx context.Context, ids []string) error {
	images, err := r.Account.ImagesByID(ctx, r.s.Region, ids...)
	if err != nil {
		return err
	}
	for _, id := range ids {
		r.s.Names[id] = images[id].Name
	}
	return nil
}

// readTypes reads those that pools name, once in a run.
func (r imageReader) readTypes(ctx context.Context) {
	if r.s.Types != nil {
		return
	}
	names := map[string]bool{}
	for _, c := range r.s.Classes {
		for _, pool := range c.Pools {
			for _, name := range pool.types() {
				names[name] = true
			}
		}
	}
	r.s.Types, r.s.TypesErr = r.Account.InstanceTypes(ctx, r.s.Region, slices.Sorted(maps.Keys(names))...)
}

func (r imageReader) readTerms(ctx context.Context, terms []Term) error {
	s := r.s
	ids := map[string]string{}
	for _, t := range terms {
		key := t.String()
		if _, known := s.Matches[key]; known {
			continue
		}
		var match Match
		var err error
		switch {
		case t.ID != "":
			ids[key] = t.ID
		case t.Parameter != "":
			// The stack may read AWS's public parameters, and perhaps no others.
			var held cloud.Revision
			held, _, match.Err = r.Account.Revision(ctx, s.Region, t.Parameter)
			if ids[key], match.ID, match.Written = held.Value, held.Value, held.Modified; finding.IsTransient(match.Err) {
				err = match.Err
			}
		case t.Name != "" || len(t.Tags) > 0:
			match.Images, err = r.Account.Images(ctx, s.Region, t.query())
		}
		if err != nil {
			return err
		}
		s.Matches[key] = match
	}
	images, err := r.Account.ImagesByID(ctx, s.Region, slices.Collect(maps.Values(ids))...)
	for key, id := range ids {
		if images[id].State == image.Available {
			s.Matches[key] = Match{Images: []image.Image{images[id]}, Written: s.Matches[key].Written}
		}
	}
	return err
}

// query asks as Karpenter does.
func (t Term) query() cloud.Query {
	q := cloud.Query{Filters: []cloud.Filter{{Name: "state", Values: []string{string(image.Available)}}}}
	if t.Name != "" {
		q.Owners, q.Filters = []string{cloud.Self, eksami.Owner}, append(q.Filters, cloud.Filter{Name: "name", Values: []string{t.Name}})
	}
	if t.Owner != "" {
		q.Owners = []string{t.Owner}
	}
	for _, key := range slices.Sorted(maps.Keys(t.Tags)) {
		filter := cloud.Filter{Name: "tag:" + key, Values: []string{t.Tags[key]}}
		if t.Tags[key] == "*" {
			filter = cloud.Filter{Name: "tag-key", Values: []string{key}}
		}
		q.Filters = append(q.Filters, filter)
	}
	return q
}
