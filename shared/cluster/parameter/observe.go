package parameter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// snapshot is all that a plan is made from.
type snapshot struct {
	Now      time.Time
	Settings config.Cluster
	Scope    rollout.Scope
	Gates    cluster.Gates
	Platform cluster.Outcome
	Earlier  []rollout.Report
	// Kubernetes is the control plane's minor version. It is "" where a node's image brings no kubelet.
	Kubernetes string
	VersionErr error
	// Outsiders are the other clusters' classes that select its parameters. OutsidersErr says that there may be more.
	Outsiders    []cluster.Outsider
	OutsidersErr error

	Lines      []*mirrorami.Line
	Parameters []parameter
	// Images holds, by id, the values that are not the mirror's copies in the region.
	Images    map[string]image.Image
	LedgerErr error

	// Instances is nil until they are read.
	Instances []instance
	NodesErr  error
	// Launched has, by image, the classes that a kops cluster's instances are from. It is nil until they are read.
	Launched map[string][]string
	// Moved holds the parameters that this run has written.
	Moved map[string]bool
}

// parameter is one architecture of one path.
type parameter struct {
	cloud.Revision
	Name, Path, Object string
	Arch               image.Arch
	Line               *mirrorami.Line
	// Stored is what the ledger has, and Record that brought up to date.
	Stored, Record record
	// Readers, Outsiders and Presumed are the classes whose nodes a write replaces: those that its platform reads,
	// other clusters', and a kops cluster's, of which amiferry sees only that they have launched the mirror's images.
	Readers   []cluster.Reader
	Outsiders []cluster.Outsider
	Presumed  []string
}

// classes names them all.
func (p parameter) classes() []string {
	names := append(p.readers(func(cluster.Reader) bool { return true }), p.Presumed...)
	for _, o := range p.Outsiders {
		names = append(names, o.Class+" in cluster "+o.Cluster.Name)
	}
	return names
}

func (p parameter) selected() bool { return len(p.classes()) > 0 }

// withClasses adds those that the platform does not read.
func (s snapshot) withClasses(p parameter) parameter {
	p.Outsiders = slices.DeleteFunc(slices.Clone(s.Outsiders), func(o cluster.Outsider) bool { return o.Parameter != p.Name })
	for id, classes := range s.Launched {
		if id == p.Value || p.buildOf(id).Name != "" {
			p.Presumed = append(p.Presumed, classes...)
		}
	}
	p.Presumed = slices.Compact(slices.Sorted(slices.Values(p.Presumed)))
	return p
}

// judgesNodes reports whether no platform says what the cluster's nodes have done.
func (s snapshot) judgesNodes() bool { return !kind.Of(s.Settings.Kind).Advances() }

// unread reports whether a platform that has verdicts gave none.
func (s snapshot) unread() bool { return !s.judgesNodes() && s.Platform.Releases == nil }

// classesUnread reports whether a class may select a parameter, and not be among its classes. A command for node groups reads no class.
func (s snapshot) classesUnread() bool {
	traits := kind.Of(s.Settings.Kind)
	narrow := traits.NodeGroups && slices.ContainsFunc(s.Scope.Command.Names, func(name string) bool { return !IsNamed(name) })
	return s.OutsidersErr != nil || s.judgesNodes() && s.Launched == nil || traits.Pins && (s.unread() || narrow && len(s.Platform.Readers) == 0)
}

// doubt says why a failure or a rollback may be unknown.
func (s snapshot) doubt() error {
	err := cmp.Or(s.LedgerErr, s.NodesErr, s.Platform.Doubt)
	if s.unread() {
		err = cmp.Or[error](err, finding.Transientf(finding.ClusterUnreachable, "the cluster cannot be read"))
	}
	for _, l := range s.Lines {
		if s.judgesNodes() { // elsewhere it holds only its own line's offers
			err = cmp.Or(err, l.Err)
		}
	}
	return err
}

// advanceErr says why no release may be followed.
func (s snapshot) advanceErr() error { return cmp.Or(s.doubt(), s.VersionErr, s.OutsidersErr) }

// Observe implements converge.Driver.
func (r *run) Observe(ctx context.Context) (view converge.View, err error) {
	s, first := &r.s, r.s.Lines == nil
	s.Now = r.Mirrors.Clock.Now()
	if err := r.readParameters(ctx); err != nil {
		return view, err
	}
	if first {
		r.readNodes(ctx)
		r.readVersion(ctx)
		if r.Gates.Outsiders != nil {
			s.Outsiders, s.OutsidersErr = r.Gates.Outsiders()
		}
		if len(s.Settings.After) > 0 {
			s.Earlier = r.Gates.Earlier(ctx)
		}
	}
	var groups []converge.Group
	for i := range s.Parameters {
		p := &s.Parameters[i]
		*p = s.withClasses(*p)
		p.Record = s.upToDate(*p)
		m := p.Record.marks()
		groups = append(groups, converge.Group{Object: p.Object, Value: p.Value, Previous: m.Previous, Marks: m})
	}
	return converge.View{Now: s.Now, Groups: slices.Values(groups)}, nil
}

// readParameters reads each record before its value. The other way round, another run's write in between would look reverted.
func (r *run) readParameters(ctx context.Context) error {
	s, c := &r.s, r.Settings
	source := mirrorami.Reader{Mirrors: r.Mirrors}
	s.Lines, s.Parameters, s.LedgerErr = nil, nil, nil
	for _, name := range slices.Sorted(maps.Keys(c.Publish)) {
		l := source.Line(ctx, &r.catalog, name)
		s.Lines = append(s.Lines, l)
		for _, arch := range image.Archs() {
			if l.Mirror.Source.Wants(arch) {
				s.Parameters = append(s.Parameters, r.recorded(ctx, l, arch))
			}
		}
	}
	revisions, err := r.Mirrors.Account.Revisions(ctx, c.Region, c.Parameters()...)
	if err != nil {
		return err
	}
	others := []string{s.Scope.Command.To}
	for i := range s.Parameters {
		p := &s.Parameters[i]
		if p.Revision = revisions[p.Name]; p.Value != "" && p.Modified.Before(p.Stored.Modified) {
			return finding.Transientf(finding.PublishUnconfirmed, "SSM shows an earlier value of %s than it has shown before", p.Name)
		}
		if err := r.recoverRecord(ctx, p); err != nil {
			return err
		}
		for _, id := range append(slices.Clone(p.Record.Earlier), p.Record.Value, p.Value) {
			if b, _, _ := p.Line.Of(id); b.ID(p.Arch) != id {
				others = append(others, id)
			}
		}
	}
	err = source.Read(ctx, &r.catalog, others...)
	s.Images = r.catalog.Images
	s.Parameters = slices.DeleteFunc(s.Parameters, func(p parameter) bool {
		return p.Value == "" && len(p.Line.Candidates(mirrorami.Policy{Archs: []image.Arch{p.Arch}})) == 0
	})
	return err
}

func (r *run) recorded(ctx context.Context, l *mirrorami.Line, arch image.Arch) parameter {
	p := parameter{Path: r.Settings.Publish[l.Mirror.Name], Arch: arch, Line: l}
	p.Name = config.ParameterName(p.Path, arch)
	p.Object = objectOf(r.Settings, p.Name)
	rec, err := r.records().Read(ctx, p.Object)
	p.Stored, p.Record, r.s.LedgerErr = rec, rec, cmp.Or(r.s.LedgerErr, err)
	p.Readers = readersOf(p, r.s.Platform.Readers)
	return p
}

// readersOf lists the classes whose nodes a write leads to replacing. If one selects both architectures, they move
// together, and so each waits for the classes of the other.
func readersOf(p parameter, all []cluster.Reader) []cluster.Reader {
	names := []string{p.Name}
	both := []string{config.ParameterName(p.Path, image.X86), config.ParameterName(p.Path, image.Arm)}
	if slices.ContainsFunc(all, func(r cluster.Reader) bool {
		return slices.Contains(r.Parameters, both[0]) && slices.Contains(r.Parameters, both[1])
	}) {
		names = both
	}
	return slices.DeleteFunc(slices.Clone(all), func(r cluster.Reader) bool {
		return !slices.ContainsFunc(r.Parameters, func(name string) bool { return slices.Contains(names, name) })
	})
}

// recoverRecord starts a missing record from the parameter's last value but one. That gives it
// a way back, and shows a rollback that must outlast the loss of the ledger.
func (r *run) recoverRecord(ctx context.Context, p *parameter) error {
	if p.Stored.Serial > 0 || p.Number < 2 {
		return nil
	}
	former, err := r.Mirrors.Account.Parameters(ctx, r.Settings.Region, fmt.Sprint(p.Name, ":", p.Number-1))
	if id := former[p.Name]; image.IsID(id) {
		p.Record.Value = id
	}
	return err
}

// readVersion asks EKS where the platform has had no need of the API server, to which there may be no route.
func (r *run) readVersion(ctx context.Context) {
	s, c := &r.s, r.Settings
	if s.Kubernetes = s.Platform.Kubernetes; s.Kubernetes != "" || !kind.Of(c.Kind).NodeGroups {
		return
	}
	var err error
	if s.Kubernetes, err = r.Mirrors.Account.NodeGroups(c.Region, c.EKSCluster).Kubernetes(ctx); err != nil {
		s.VersionErr = fmt.Errorf("the control plane's version, which no kubelet may pass, is not known: %w", err)
	}
}
