package controls

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/job/deny"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Release is the one that a person means.
type Release struct {
	// Name is LINE@VERSION, or the id of an image that belongs to no line.
	Name string
	// Images are the ids of its upstream images, as far as amiferry has copied or mirrors them.
	Images []string
}

// List is all that it goes by.
func (r Release) List() release.List { return append(release.List{r.Name}, r.Images...) }

// Resolver finds releases.
type Resolver struct {
	Org   jobs.Organization
	Fleet fleet.Fleet
	// Home is the stack's region, and Clusters are asked for a name that no image shows.
	Home     string
	Clusters []config.Cluster
}

// lookupTimeout keeps an account that hangs from holding up a deny.
const lookupTimeout = 10 * time.Second

// known is what some looks have found. err is the first that failed.
type known struct {
	sources []deny.Source
	err     error
}

// Resolve reads LINE@VERSION, a version that only one line has, or the id of any image of a release.
func (r Resolver) Resolve(ctx context.Context, text string) (Release, error) {
	text, err := r.Org.Config.ParseRelease(text)
	if err != nil {
		return Release{}, err
	}
	if image.IsID(text) {
		return r.byID(ctx, text)
	}
	name := release.ParseName(text)
	found := gather(ctx, slices.Concat(r.own(), r.public(name.Version)))
	if len(found.matching(name)) == 0 { // it may have been deregistered, or be misspelt
		more := gather(ctx, append(r.public(""), r.inClusters))
		found = known{append(found.sources, more.sources...), cmp.Or(found.err, more.err)}
	}
	switch matches := found.matching(name); len(matches) {
	case 0:
		return Release{}, found.noSuch(name)
	case 1:
		return found.release(matches[0]), nil
	default:
		return Release{}, fmt.Errorf("%s could be %s; give one of those", text, strings.Join(texts(matches), " or "))
	}
}

// Aim gives a control that names a release the one name under which that is stored.
func (r Resolver) Aim(ctx context.Context, c control.Control) (control.Control, error) {
	if !c.Kind.NamesRelease() {
		return c, nil
	}
	rel, err := r.Resolve(ctx, c.Target)
	c.Target, c.Images = rel.Name, rel.Images
	return c, err
}

// Named is the release of a control that has been aimed.
func Named(c control.Control) Release { return Release{Name: c.Target, Images: c.Images} }

func (r Resolver) byID(ctx context.Context, id string) (Release, error) {
	looked := r.Org.Denials.Look(ctx, []string{id})
	source, name, err := looked.Of(id)
	if source == "" && r.Home != "" { // which a config need not name
		images, homeErr := r.Org.Hub.Account.ImagesOrDisabled(ctx, r.Home, id)
		if img, seen := images[id]; seen {
			own := r.Org.Denials.SourceOf(img, nil)
			source, name = own.ID, own.Name()
		}
		err = cmp.Or(err, homeErr)
	}
	if source == "" {
		return Release{}, unread(fmt.Errorf("%s is no image that amiferry can see or remembers; check the id, or give LINE@VERSION", id), err)
	}
	found := gather(ctx, r.own())
	for _, same := range []string{source, cmp.Or(looked.Original(id), source)} {
		if at := slices.IndexFunc(found.sources, func(s deny.Source) bool { return s.ID == same }); name.Version == "" && at >= 0 {
			name = found.sources[at].Name()
		}
	}
	if name.Version == "" {
		return Release{Name: source}, nil
	}
	found.sources = append(found.sources, deny.Source{ID: source, Names: []release.Name{name}})
	return found.release(name.Whole()), nil
}

type look func(context.Context) known

func gather(ctx context.Context, looks []look) (all known) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	const atOnce = 64
	for _, k := range parallel.MapLimit(atOnce, looks, func(l look) known { return l(ctx) }) {
		all = known{append(all.sources, k.sources...), cmp.Or(all.err, k.err)}
	}
	// A copy's tags may show a published release where EC2's record of the source does not. Put that name first for every sighting of the source.
	published := map[string]release.Name{}
	for _, s := range all.sources {
		if s.ID != "" && s.Published {
			published[s.ID] = s.Name()
		}
	}
	for i, s := range all.sources {
		if name, known := published[s.ID]; known && !s.Published {
			all.sources[i].Names = append([]release.Name{name}, s.Names...)
		}
	}
	return all
}

// own looks at what the mirrors offer, and at every copy.
func (r Resolver) own() (looks []look) {
	for _, j := range r.Org.Mirroring(r.Org.Config.Mirrors...) {
		looks = append(looks, func(ctx context.Context) known {
			sources, err := j.Mirrors.Observe(ctx, mirror.CopiesOnly, j.Config.Mirrors...).Sources()
			return known{sources, err}
		})
	}
	places, _ := r.Org.Denials.Places()
	if r.Home != "" && !slices.Contains(r.Org.Hub.Config.Regions(), r.Home) {
		places = append(places, deny.Place{Account: r.Org.Hub.Account, Region: r.Home})
	}
	for _, at := range places {
		looks = append(looks, func(ctx context.Context) (k known) {
			copies, err := at.Account.Copies(ctx, at.Region)
			for _, c := range copies {
				if source := r.Org.Denials.SourceOf(c.Image, nil); len(source.Names) > 0 {
					k.sources = append(k.sources, source)
				}
			}
			return known{k.sources, err}
		})
	}
	return looks
}

// public looks for AWS's and CoreOS's images of a version by their names. With no version, it lists AWS's plain ones.
func (r Resolver) public(version string) (looks []look) {
	search := func(region string, owners []string, names ...string) {
		looks = append(looks, func(ctx context.Context) (k known) {
			images, err := r.Org.Hub.Account.Images(ctx, region, cloud.Query{Owners: owners, Filters: []cloud.Filter{{Name: "name", Values: names}}})
			for _, img := range images {
				if name := deny.ReleaseOfSource(img); name.Version != "" {
					k.sources = append(k.sources, deny.Source{Names: []release.Name{name}})
				}
			}
			return known{k.sources, err}
		})
	}
	regions := map[string]bool{r.Home: true}
	for _, c := range r.Org.Config.Clusters {
		regions[c.Region] = regions[c.Region] || kind.Of(c.Kind).Pins
	}
	pin, notEKS := config.ParseVersion(version)
	for _, region := range slices.Sorted(maps.Keys(regions)) {
		switch amazon := []string{eksami.Owner}; {
		case region == "" || !regions[region]:
		case version == "":
			search(region, amazon, "amazon-eks-node-al2023-x86_64-standard-*", "bottlerocket-aws-k8s-?.??-x86_64-*")
		case notEKS == nil:
			search(region, amazon, "amazon-eks*-"+pin, "bottlerocket-aws-*-"+pin+"-*")
		}
	}
	for _, region := range stream.SourceRegions {
		if release.IsVersion(version) && notEKS != nil && image.Partition(region) == image.Partition(r.Home) {
			search(region, nil, "scos-"+version+"-*", "rhcos-"+version+"-*", "fedora-coreos-"+version+"-*")
		}
	}
	return looks
}

// inClusters finds the releases that some cluster wants, boots or has a verdict on.
func (r Resolver) inClusters(ctx context.Context) (k known) {
	for _, out := range r.Fleet.RunAll(ctx, fleet.Visits(r.Clusters, true)) {
		for _, p := range out.Releases {
			// A denied one may be known only from a deny that has the same slip in it.
			if p.Wanted || p.Joined || p.Stage != rollout.Denied {
				k.sources = append(k.sources, deny.Source{Names: []release.Name{p.Name()}})
			}
		}
		if at := slices.IndexFunc(out.Findings, func(f finding.Finding) bool { return f.Reason.FailedLook() }); at >= 0 && k.err == nil {
			k.err = fmt.Errorf("%s: %s", out.Findings[at].Heading(), out.Findings[at].Message)
		}
	}
	return k
}

// matching lists the releases that have a name, each by its own.
func (k known) matching(name release.Name) (matches []release.Name) {
	for _, s := range k.sources {
		if slices.ContainsFunc(s.Names, name.Matches) && !slices.ContainsFunc(matches, s.Name().Whole().Matches) {
			matches = append(matches, s.Name().Whole())
		}
	}
	return matches
}

func (k known) release(name release.Name) Release {
	ids := map[string]bool{}
	for _, s := range k.sources {
		if s.ID != "" && s.Name().Matches(name) {
			ids[s.ID] = true
		}
	}
	return Release{Name: name.String(), Images: slices.Sorted(maps.Keys(ids))}
}

func (k known) noSuch(name release.Name) error {
	distances := map[string]int{}
	for _, s := range k.sources {
		other := s.Name().Whole()
		distance := levenshtein.ComputeDistance(name.Version, other.Version)
		if name.Line != "" && !slices.ContainsFunc(s.Names, release.Name{Line: name.Line, Version: other.Version}.Matches) {
			distance += len(name.Line)
		}
		distances[other.String()] = distance
	}
	nearest := slices.SortedFunc(maps.Keys(distances), func(a, b string) int { return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(b, a)) })
	if len(nearest) == 0 {
		return unread(fmt.Errorf("there is no release %s, and no other was found; check the config and your AWS credentials", name), k.err)
	}
	const shown = 3
	return unread(fmt.Errorf("there is no release %s; the nearest are %s", name, strings.Join(nearest[:min(shown, len(nearest))], ", ")), k.err)
}

func unread(err, cause error) error {
	if cause == nil {
		return err
	}
	return fmt.Errorf("%w. Not everything could be read: %v", err, cause) //nolint:errorlint // its advice is not the way out
}

func texts(names []release.Name) (list []string) {
	for _, name := range names {
		list = append(list, name.String())
	}
	return list
}
