package gitops

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// lineEdit is what the markers of one line ask for.
type lineEdit struct {
	markedLine
	objects []Object
	// was is the value on the line, and now the one that it is to have.
	was, now string
	err      error
}

// planMarked decides each object that has a marker. All the lines of an object are edited, or none is.
func (p *planner) planMarked() {
	var lines []*lineEdit
	linesOf := map[string][]*lineEdit{}
	for _, m := range p.marked {
		line := p.decide(m)
		lines = append(lines, line)
		for _, o := range line.objects {
			linesOf[o.Name] = append(linesOf[o.Name], line)
		}
	}
	p.checkReach(lines, linesOf)
	failed := slices.DeleteFunc(slices.Clone(lines), func(l *lineEdit) bool { return l.err == nil })
	causes := map[string][]string{}
	for _, line := range failed {
		for _, o := range line.objects {
			causes[o.Name] = append(causes[o.Name], line.err.Error())
		}
	}
	// A line that stays keeps back its objects, those keep back their other lines, and so on.
	for i := 0; i < len(failed); i++ {
		for _, o := range failed[i].objects {
			if _, done := p.plan.Results[o.Name]; done {
				continue
			}
			cause := failed[i].err
			if causes[o.Name] != nil {
				cause = errors.New(p.every(causes[o.Name]))
			}
			p.plan.Results[o.Name] = Result{Err: badMarker("%w", cause)}
			for _, other := range linesOf[o.Name] {
				if other.err == nil {
					other.err, failed = fmt.Errorf("%s also gives %s its image, whose markers are not in order", other.Place, o.Name), append(failed, other)
				}
			}
		}
	}
	for _, line := range lines {
		if line.err == nil {
			p.accept(line)
		}
	}
}

func badMarker(format string, args ...any) error {
	return finding.Problemf(finding.MarkerMismatch, "", format, args...)
}

func (p *planner) accept(line *lineEdit) {
	if line.was != line.now {
		p.lineEdits[line.Path] = append(p.lineEdits[line.Path], line)
	}
	for _, o := range line.objects {
		r := p.plan.Results[o.Name]
		if line.was != line.now {
			r.Edits = append(r.Edits, Edit{line.Place, line.was, line.now})
		} else {
			r.Already = append(r.Already, line.Place)
		}
		p.plan.Results[o.Name] = r
	}
}

func (p *planner) decide(m markedLine) *lineEdit {
	line := &lineEdit{markedLine: m}
	var others []string
	for _, marker := range m.markers {
		if !marker.concerns(p.cluster) {
			others = append(others, marker.String())
			continue
		}
		if marker.misspells(p.cluster) {
			line.err = fmt.Errorf("%s has the marker %s, and the config has no such cluster; write %s, or add that cluster", m.Place, marker, p.cluster.Name)
			marker.cluster = p.cluster.Name
		}
		named := p.named(marker)
		if len(named) == 0 {
			// The object that was meant may need another value, so the line stays.
			line.err = fmt.Errorf("%s has the marker %s, which names no MachineSet, EC2NodeClass or node group of cluster %s", m.Place, marker, p.cluster.Name)
			p.plan.Strays = append(p.plan.Strays, Stray{Object: marker.object, Err: badMarker("%w", line.err)})
		}
		line.objects = append(line.objects, named...)
	}
	slices.SortFunc(line.objects, byName)
	line.objects = slices.Compact(line.objects)
	if line.err == nil {
		line.err = line.read()
	}
	switch {
	case line.err != nil, line.was == line.now:
	case len(others) > 0:
		line.err = fmt.Errorf("%s also has the marker of another cluster, %s; give each cluster a line of its own", m.Place, others[0])
	case p.content[m.Path] == nil:
		line.err = fmt.Errorf("%s is in a file that is %s", m.Place, tooLarge)
	}
	return line
}

func byName(a, b Object) int { return strings.Compare(a.Name, b.Name) }

// named lists the cluster's objects that a marker names.
func (p *planner) named(m marker) (objects []Object) {
	prefix, _, isPattern := strings.Cut(m.object, "*")
	if m.cluster != p.cluster.Name || !strings.Contains(prefix, "/") {
		return nil
	}
	all := p.cluster.Objects
	i, found := slices.BinarySearchFunc(all, Object{Name: prefix}, byName)
	if found && !isPattern {
		return all[i : i+1]
	}
	for ; isPattern && i < len(all) && strings.HasPrefix(all[i].Name, prefix); i++ {
		if matches, _ := path.Match(m.object, all[i].Name); matches { // a marker has no character that could make a bad pattern
			objects = append(objects, all[i])
		}
	}
	return objects
}

// read finds the one value on the line that fits all its objects.
func (l *lineEdit) read() error {
	first := l.objects[0]
	for _, o := range l.objects {
		if o.needs() != first.needs() {
			return fmt.Errorf("%s marks objects that need different values: %s needs %s, and %s needs %s", l.Place, first.Name, first.needs(), o.Name, o.needs())
		}
	}
	for _, o := range l.objects {
		if o.To == "" && identity(o.From) == "" {
			continue // it selects its images in a way that no line spells
		}
		was, now, err := l.find(o)
		switch {
		case err == nil && was != now, err == nil && l.was == "":
			l.was, l.now = was, now
		case err != nil && (o.changes() || !slices.ContainsFunc(l.objects, Object.changes)):
			// An object that has the new value already, ahead of its line, holds no other back.
			return err
		}
	}
	return nil
}

// find gives the text on the line that is an object's image, and what must stand in its place.
func (l *lineEdit) find(o Object) (was, now string, err error) {
	for _, s := range spellings(o.From, o.needs()) {
		old, next := len(occurrences(l.code, s.from)), len(occurrences(l.code, s.to))
		switch {
		case next > 0 && (old == 0 || s.from == s.to):
			return s.to, s.to, nil
		case old > 0 && old+next > 1:
			return "", "", fmt.Errorf("%s holds more than one image; give that of %s a line of its own", l.Place, o.Name)
		case old > 0 && identity(o.From) != "":
			return s.from, s.to, nil
		}
	}
	switch {
	case strings.TrimSpace(l.code) == "":
		return "", "", fmt.Errorf("%s is only a comment; a marker goes at the end of the line that holds the image", l.Place)
	case o.To == "":
		return "", "", fmt.Errorf("%s does not hold %s, which %s has and is to keep", l.Place, o.From, o.Name)
	}
	return "", "", fmt.Errorf("%s holds neither %s nor %s", l.Place, o.From, o.To)
}

// splice finds the value again in the file's own bytes, of which the search saw a cleaned copy.
func (l *lineEdit) splice(t *text, starts []int) (splice, bool) {
	if l.Line >= len(starts) {
		return splice{}, false
	}
	start := starts[l.Line-1]
	code, markers := markersIn([]byte(t.body[start:starts[l.Line]]))
	at := occurrences(string(code), l.was)
	if len(at) != 1 || !slices.Equal(markers, l.markers) {
		return splice{}, false
	}
	return splice{start + at[0], start + at[0] + len(l.was), l.now}, true
}
