package parameter

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// input is what the engine needs of the cluster, for one parameter.
func (s snapshot) input(p parameter) rollout.Input {
	in := s.Gates.Input(s.Settings, s.Scope, s.Earlier, s.Now)
	in.Objects, in.Newer, in.LedgerErr = Objects, p.Line.Newer, s.doubt()
	in.Canary, in.UndoesFailures = rollout.AwaitsCanary(s.Settings) && s.platformFollows(p), s.Settings.RollsBack()
	// The mode is about the cluster's own objects. For a parameter that replaces no node, publish is the consent.
	in.Consented = s.effect(p) == rollout.NewNodesOnly
	if in.Command.Verb == "" {
		in.LedgerErr = s.advanceErr()
	}
	for _, other := range s.Parameters {
		if other.Line == p.Line {
			in.Rollbacks.AddMarks(other.Name, other.Record.marks())
		}
	}
	for _, r := range s.Platform.Releases {
		if r.Stage == rollout.RolledBack && r.Line == p.Line.Mirror.Name {
			in.Rollbacks.AddAbandoned(r.Version)
		}
	}
	return in
}

// platformFollows reports whether some object of the cluster takes the parameter's images, so that a canary can try them.
func (s snapshot) platformFollows(p parameter) bool {
	return len(p.Readers) > 0 || slices.ContainsFunc(s.Platform.Releases, func(r rollout.Progress) bool {
		return r.Wanted && r.Line == p.Line.Mirror.Name && r.Arch == p.Arch
	})
}

// effect takes it that a class selects the parameter, unless the cluster is known to have none that does.
func (s snapshot) effect(p parameter) rollout.Effect {
	if p.selected() || s.classesUnread() && !p.Record.Unselected {
		return rollout.ReplacesNodes
	}
	return rollout.NewNodesOnly
}

// policy has the parameter's architecture first, and then any that a class selects together with it.
func (s snapshot) policy(p parameter) mirrorami.Policy {
	archs := []image.Arch{p.Arch}
	for _, reader := range p.Readers {
		for _, name := range reader.Parameters {
			if arch := image.Arch(path.Base(name)); path.Dir(name) == p.Path && !slices.Contains(archs, arch) {
				archs = append(archs, arch)
			}
		}
	}
	return mirrorami.Policy{Lifecycle: s.Settings.Lifecycle, Now: s.Now, Expedited: s.Scope.Controls.Releases(control.Expedite), Archs: archs, Kubernetes: s.Kubernetes}
}

// offer is a build, with what the cluster's nodes have made of it.
func (s snapshot) offer(p parameter, b mirrorami.Build) rollout.Offer {
	o := p.Line.Offer(s.policy(p), b)
	if o.Value != "" {
		o.Value = b.ID(p.Arch)
	}
	o.Hold = s.orUnfit(p, b, o.Hold)
	for _, r := range o.Releases {
		joined, failure := s.verdict(p.Line, b, r.Arch)
		if joined {
			o.Ready = append(o.Ready, r)
		}
		o.Failure, o.FailedAs = cmp.Or(o.Failure, failure), b.Name
	}
	// As for a class's pin, the gates ask for each kind of node that it runs. The parameter's own architecture needs evidence in any case.
	if releases := p.machinesOn(b); len(releases) > 0 {
		o.Releases, o.Ready = releases, slices.DeleteFunc(slices.Clone(releases), func(r rollout.Release) bool { return !s.platformJoined(r) })
		if p.unrun() {
			o.Unrun = []rollout.Release{b.On(p.Arch)}
		}
	}
	if o.Value == p.Record.Reverted {
		o.Reverts = p.Record.Reverts
	}
	return o
}

// machinesOn is a build for each kind of node that the classes which select the parameter run.
func (p parameter) machinesOn(b mirrorami.Build) (releases []rollout.Release) {
	for _, reader := range p.Readers {
		for _, machine := range reader.Machines {
			r := b.On(machine.Arch)
			if r.Variant = machine.Variant; !slices.Contains(releases, r) {
				releases = append(releases, r)
			}
		}
	}
	return releases
}

// unrun reports whether classes select the parameter, and none of them runs its architecture.
func (p parameter) unrun() bool {
	machines := p.machinesOn(mirrorami.Build{})
	return len(machines) > 0 && !slices.ContainsFunc(machines, func(r rollout.Release) bool { return r.Arch == p.Arch })
}

func (s snapshot) platformJoined(release rollout.Release) bool {
	return slices.ContainsFunc(s.Platform.Releases, func(r rollout.Progress) bool { return r.Release == release && r.Joined })
}

// orUnfit gives a hold if there is one, and otherwise what keeps a build from a class that selects the parameter.
func (s snapshot) orUnfit(p parameter, b mirrorami.Build, hold rollout.Hold) rollout.Hold {
	for _, reader := range p.Readers {
		if !hold.Holds() {
			hold = reader.Unfit[b.Name]
		}
	}
	return hold
}

// verdict joins the platform's, which may know a build under a public name, with the parameters' own.
func (s snapshot) verdict(l *mirrorami.Line, b mirrorami.Build, arch image.Arch) (joined bool, failure rollout.Failure) {
	aliases := b.Aliases()
	for _, r := range s.Platform.Releases {
		if r.Arch != arch || r.Version != b.Name && (r.Line == l.Mirror.Name || !aliases.Has(r.Name())) {
			continue
		}
		if joined = joined || r.Joined; r.Stage == rollout.Failed {
			failure = rollout.Failure{Reason: finding.ImageFailed, Cause: r.Cause}
		}
	}
	for _, p := range s.Parameters {
		if p.Line == l && p.Arch == arch {
			m := p.Record.marks()
			if joined = joined || slices.Contains(m.Joined, b.Name); m.Verdicts()[b.Name].Failed() {
				failure = m.Failed[b.Name]
			}
		}
	}
	return joined, failure
}

// back is the offer of a value that needs no soak, as one that the parameter has held. It may be the name of a release.
func (s snapshot) back(p parameter, value string) rollout.Offer {
	b := p.buildOf(value)
	if value != "" && !image.IsID(value) {
		b, _ = p.Line.Named(value)
	}
	if b.Name != "" {
		o := s.offer(p, b)
		o.Hold = s.orUnfit(p, b, p.Line.Unfit(s.policy(p), b))
		return o
	}
	o := rollout.Offer{Value: value}
	if img := s.Images[value]; s.Settings.Denies(value) {
		o.Hold = rollout.NewHold(rollout.Denied, finding.Attention, finding.ImageDenied, value+" is denied.")
	} else if img.State != image.Available || img.Arch != p.Arch {
		o.Hold = rollout.NewHold(rollout.Unfit, finding.Attention, finding.RollbackRefused, "There is no available "+string(p.Arch)+" image "+cmp.Or(value, "to go back to")+".")
	}
	return o
}

// group is a parameter as the engine sees it, for an advance.
func (s snapshot) group(p parameter) rollout.Group {
	m := p.Record.marks()
	g := rollout.Group{
		Object: rollout.Object{Name: p.Name, Ref: p.Object, Effect: s.effect(p), Marks: m, Marked: len(p.Record.Marks) > 0, MarksInLedger: true, Reverted: m.Reverted != "" && p.selected()},
		Need:   rollout.Advance, Reason: finding.NewRelease, Stored: p.Value, Current: s.back(p, p.Value),
		Served: slices.ContainsFunc(p.Readers, func(r cluster.Reader) bool { return r.Served }),
		Return: func(value string) rollout.Offer { return s.back(p, value) },
		Proven: func(yield func(string) bool) {
			for _, id := range slices.Backward(p.Record.Earlier) {
				if !yield(id) {
					return
				}
			}
		},
	}
	if g.Current.Value, g.Floor = p.Value, g.Current.Key; m.Applied == p.Value {
		g.Previous = m.Previous
	}
	g.Offers = s.candidates(p, func(name string) bool { return g.Floor == "" || p.Line.Newer(name, g.Floor) })
	for name, v := range m.Verdicts() {
		if v.Failed() {
			g.Against = append(g.Against, name)
		}
	}
	slices.Sort(g.Against)
	return g
}

func (s snapshot) candidates(p parameter, wanted func(name string) bool) iter.Seq[rollout.Offer] {
	return func(yield func(rollout.Offer) bool) {
		for _, b := range p.Line.Candidates(s.policy(p)) {
			if wanted(b.Name) && !yield(s.offer(p, b)) {
				return
			}
		}
	}
}

// adopted is a group for a sweep, which may write only once a person has adopted every class that selects it.
func (s snapshot) adopted(p parameter) rollout.Group {
	g := s.group(p)
	switch {
	case g.Effect == rollout.NewNodesOnly:
	case len(p.Outsiders) > 0, len(p.unadopted()) > 0:
		g.Marks.Adopted = ""
	case len(p.Readers) > 0:
		g.Marks.Adopted = p.Readers[0].Adopted
	case len(p.Presumed) == 0 || !p.Record.MayReplace:
		g.Marks.Adopted = ""
	}
	return g
}

func (p parameter) readers(such func(cluster.Reader) bool) (names []string) {
	for _, r := range p.Readers {
		if such(r) {
			names = append(names, r.Name)
		}
	}
	return names
}

func (p parameter) unadopted() []string {
	return p.readers(func(r cluster.Reader) bool { return r.Adopted == "" })
}

// adviceToOutsiders says how other clusters' classes can do without the parameter.
func (p parameter) adviceToOutsiders() string {
	var advice []string
	for _, o := range p.Outsiders {
		advice = append(advice, "Class "+o.Class+" is not this cluster's, and cannot be adopted. "+mirrorami.OwnParameter(o.Cluster, p.Line.Mirror.Name))
	}
	return strings.Join(advice, "\n")
}

// Named implements rollout.Named.
func (p parameter) Named() (name, skip string) {
	if ignored := p.readers(func(r cluster.Reader) bool { return r.Ignored }); len(ignored) > 0 {
		skip = "A write would replace the nodes of " + strings.Join(ignored, " and ") + ", which has " + rollout.AnnotationIgnore + "."
	}
	return p.Name, skip
}
