package gitops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// Place is a line of a file, with a path from the top of the folder.
type Place struct {
	Path string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.Path, p.Line) }

// Edit is a change to the value on one line.
type Edit struct {
	Place
	Was, Now string
}

// Result is what becomes of an Object.
type Result struct {
	Edits []Edit
	// Already lists the places that have the right value as they are.
	Already []Place
	// Err is a finding.Problem that says why a person must act.
	Err error
}

// Stray is a marker for the cluster that names none of its objects.
type Stray struct {
	Object string
	Err    error
}

// Plan holds the files to write, and a Result for each object.
type Plan struct {
	Results map[string]Result
	Strays  []Stray
	Writes  []Write
	// Unrelated is set if no file has a marker, a manifest or an image of any of the objects. Other clusters' files do not count.
	Unrelated bool
}

// MakePlan reads a folder and decides the edits. It writes nothing, and returns as soon as ctx ends.
func MakePlan(ctx context.Context, dir fs.FS, c Cluster) (Plan, error) {
	c.Objects = slices.SortedFunc(slices.Values(c.Objects), byName)
	var plan Plan
	done := make(chan error, 1)
	// The YAML parser cannot be stopped, and a large file keeps it for seconds.
	go func() {
		t, err := read(ctx, dir, c)
		if err == nil {
			plan, err = t.plan()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return plan, err
	case <-ctx.Done():
		return Plan{}, ctx.Err()
	}
}

type planner struct {
	*tree
	definitions
	plan Plan
	// lineEdits and changes are the work for each file: that of markers, and that of parsed sites.
	lineEdits map[string][]*lineEdit
	changes   map[string]map[site]string
	// hasMarkers holds the objects that some marker names.
	hasMarkers map[string]bool
	// onImage gives the cluster's objects by the image that they have.
	onImage map[string][]Object
	// pins gives the sites in Helm's values by their alias.
	pins map[string][]valueSite
	// pinned holds the clusters that have a marker, or an alias in a file with their name in its path.
	pinned map[clusterPin]bool
	// withoutPin is another cluster that has files in the folder, but no alias or marker in it.
	withoutPin string
	// These keep the results that many objects share, so that the work stays linear.
	inValues   map[spelling]located
	shared     map[site]error
	elsewhere  map[string]elsewhere
	owners     map[string]string
	places     map[string][]string
	unusedPins map[string]unusedPins
	unread     string
	users      *users
	// listed counts the places that messages have named.
	listed int
}

func (t *tree) plan() (Plan, error) {
	if err := t.addOthers(); err != nil {
		return Plan{}, err
	}
	defined, err := t.define()
	if err != nil {
		return Plan{}, err
	}
	p := &planner{
		tree: t, definitions: defined, plan: Plan{Results: map[string]Result{}}, lineEdits: map[string][]*lineEdit{}, changes: map[string]map[site]string{},
		onImage: map[string][]Object{}, pins: t.pinsInValues(), inValues: map[spelling]located{}, shared: map[site]error{}, elsewhere: map[string]elsewhere{}, owners: map[string]string{},
		places: map[string][]string{}, unusedPins: map[string]unusedPins{},
	}
	for _, o := range t.cluster.Objects {
		p.onImage[o.From] = append(p.onImage[o.From], o)
	}
	p.pinned = p.clustersWithPin()
	p.withoutPin = p.clusterWithoutPin()
	p.planMarked()
	p.hasMarkers = map[string]bool{}
	for object := range p.plan.Results {
		p.hasMarkers[object] = true
	}
	for _, o := range t.cluster.Objects {
		switch {
		case p.hasMarkers[o.Name]:
		case o.changes():
			p.planUnmarked(o)
		default:
			p.plan.Results[o.Name] = p.compare(o)
		}
	}
	p.plan.Unrelated = len(t.marked) == 0 && !p.hasOwnFile()
	for _, b := range p.plan.batches() {
		p.planWrites(b)
	}
	slices.SortFunc(p.plan.Writes, func(a, b Write) int { return strings.Compare(a.Path, b.Path) })
	return p.plan, nil
}

func (p *planner) planWrites(b batch) {
	var writes []Write
	for _, name := range b.paths {
		w, err := p.rewrite(name)
		if err != nil {
			p.plan.fail(b, name, err, nil)
			return
		}
		writes = append(writes, w)
	}
	p.plan.Writes = append(p.plan.Writes, writes...)
}

func (p *planner) planUnmarked(o Object) {
	found := p.locate(o)
	r := Result{Err: found.err}
	ids := strings.Split(o.To, idSeparator)
	for i, at := range found.sites {
		to := ids[i%len(ids)] // an alias may stand at several sites
		if at.image() == to {
			r.Already = append(r.Already, at.place())
			continue
		}
		if p.changes[at.file.path] == nil {
			p.changes[at.file.path] = map[site]string{}
		}
		r.Edits, p.changes[at.file.path][at] = append(r.Edits, Edit{at.place(), at.image(), to}), to
	}
	p.plan.Results[o.Name] = r
}

var errMarked = errors.New("the image stands on a line that has a marker for something else")

func (p *planner) rewrite(name string) (Write, error) {
	data := p.content[name]
	text, err := decode(data)
	if err != nil {
		return Write{}, err
	}
	splices, err := splicesOf(name, data, p.changes[name])
	if err != nil {
		return Write{}, err
	}
	starts := text.starts()
	for _, s := range splices {
		// A value may go on below the line of its site.
		first, _ := slices.BinarySearch(starts, s.from+1)
		for line := first; line < len(starts) && starts[line-1] < s.to; line++ {
			if p.hasMarker[Place{name, line}] {
				return Write{}, errMarked
			}
		}
	}
	for _, edit := range p.lineEdits[name] {
		s, ok := edit.splice(text, starts)
		if !ok {
			return Write{}, errLayout
		}
		splices = append(splices, s)
	}
	body, err := text.spliced(splices)
	if err != nil {
		return Write{}, err
	}
	return Write{Path: name, Before: data, After: text.encode(body), Diff: unified(name, text.body, splices)}, nil
}

func byHand(format string, args ...any) error {
	return finding.Problemf(finding.EditByHand, "", format, args...)
}

func ambiguous(format string, args ...any) error {
	return finding.Problemf(finding.ManifestAmbiguous, "", format, args...)
}

// every lists all the places, until the messages of a run have named thousands.
func (p *planner) every(places []string) string {
	const plenty = 20_000
	if p.listed > plenty {
		return some(places)
	}
	p.listed += len(places)
	return strings.Join(places, "; ")
}

func some(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:most], "; "), len(items)-most)
	}
	return strings.Join(items, "; ")
}
