package gitops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// checkReach refuses the marked lines of which the folder's own kustomizations show that
// an edit would reach too far, or nothing. Of any other line, the marker's word is taken.
func (p *planner) checkReach(lines []*lineEdit, linesOf map[string][]*lineEdit) {
	deciding, overwritten := map[Place][]*set{}, map[Place]bool{}
	for _, sets := range p.bySite {
		for _, at := range sets[0].site.parts() {
			if p.hasMarker[at.place()] && at.obstacle == "" {
				deciding[at.place()] = append(deciding[at.place()], sets...)
			}
		}
	}
	for _, f := range p.files {
		for _, at := range f.sites() {
			if p.hasMarker[at.place()] && deciding[at.place()] == nil {
				overwritten[at.place()] = true
			}
		}
	}
	for _, line := range lines {
		if line.err == nil && line.was != line.now {
			line.err = p.checkUnnamed(line, deciding[line.Place])
		}
	}
	for _, o := range p.cluster.Objects {
		if own := linesOf[o.Name]; o.changes() && len(own) > 0 && own[0].err == nil {
			own[0].err = cmp.Or(checkEachID(o, own), p.checkEffect(o, own, overwritten))
		}
	}
}

// checkEffect requires that one of an object's lines may reach the cluster.
func (p *planner) checkEffect(o Object, lines []*lineEdit, overwritten map[Place]bool) (err error) {
	found := p.definitionsOf(o.Name)
	followed := len(found) > 0 && !slices.ContainsFunc(found, func(s *set) bool { return !s.site.exists() || s.site.obstacle != "" })
	for _, line := range lines {
		switch f := p.files[line.Path]; {
		case f != nil && (f.hasObject || f.definesSets()) && p.unlisted(f):
			err = fmt.Errorf("%s is in a file that no kustomization lists, so a change may never reach the cluster; list the file, or move the marker", line.Place)
		case followed && overwritten[line.Place]:
			err = fmt.Errorf("%s does not decide, since a patch overwrites it; move the marker to this cluster's patch, such as %s", line.Place, found[0].site)
		default:
			return nil
		}
	}
	return err
}

// checkUnnamed finds an object that gets its image from a line, though the marker leaves it out, and that needs another.
func (p *planner) checkUnnamed(line *lineEdit, sets []*set) error {
	slices.SortFunc(sets, func(a, b *set) int { return strings.Compare(a.object(), b.object()) })
	for _, s := range sets {
		other, live := p.cluster.object(s.object())
		if live && other.needs() != line.objects[0].needs() && slices.Contains(strings.Split(s.site.image(), idSeparator), line.was) && len(p.definitionsOf(other.Name)) == 1 {
			return fmt.Errorf("%s also gives %s its image, by way of %s, and that needs %s", line.Place, other.Name, s.place(), other.needs())
		}
	}
	return nil
}
