package okd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// proposes says why a set's changes go to a person, or "" if amiferry makes them.
func (p *planner) proposes(set MachineSet, v ruling) string {
	switch p.Scope.Proposes(set.objectFor(v)) {
	case rollout.Owned:
		return set.Tracker + " tracks it, and would undo a patch."
	case rollout.Editing:
		return "Its manifest is to be edited."
	case rollout.ModeForbids:
		return "The cluster is in propose mode."
	case rollout.InPreview:
		return "While OKD's Cluster API is a preview, amiferry only proposes a new release."
	}
	return ""
}

func (p *planner) inGit(set MachineSet) bool { return p.Scope.InGit(set.object()) }

// propose asks a person to give a set an image. f has the state and the message.
func (p *planner) propose(set MachineSet, v ruling, to lineage, f finding.Finding) {
	f.Object, f.Reason, f.From, f.To, f.Next = set.Object(), finding.EditProposed, set.Spec.AMI.String(), to.ID, p.editFor(set, to.ID)
	if set.Template != "" {
		p.offered[p.ClusterAPI.repoint(set, to.ID).Name], f.Related.Template = true, set.Template
	}
	p.add(f)
	p.proposed[f.Object] = true
	proposal := cluster.Proposal{
		Object: f.Object, From: f.From, To: f.To, FromRelease: v.current.version, ToRelease: to.version, Built: p.Upstream[to.source.ID].Created,
		Urgent: v.broken() || v.current.denied || p.Trials[v.current.ID].Failed(),
		RanIn:  p.in().RanIn(p.offer(set, to.ID, to), cmp.Or(p.Settings.Name, p.InfraID)),
	}
	if c, ok := p.copyByID(to.ID); ok {
		proposal.Built = c.SourceCreated
	}
	p.plan.Proposals = append(p.plan.Proposals, proposal)
}

// proposeWayBack is for a set that amiferry may not roll back, whose default image has failed.
func (p *planner) proposeWayBack(set MachineSet, v ruling) {
	if !v.current.isDefault() || !p.inGit(set) || p.proposed[set.Object()] {
		return
	}
	if id := p.in().WayOff(p.group(set, v)).Value; id != "" {
		to := p.trace(id, v.want, rollout.Marks{})
		p.claim(to.ID)
		p.propose(set, v, to, finding.Finding{State: finding.Attention, Message: fmt.Sprintf(
			"%s gave no node. %s The set should go back to %s, %s.", v.current.ID, p.proposes(set, v), to.ID, describe(to))})
	}
}

// editFor is the exact change to make where a set is defined.
func (p *planner) editFor(set MachineSet, id string) string {
	if set.Template != "" {
		return p.repointFor(set, id)
	}
	return fmt.Sprintf("Where %s is defined, replace all of spec.%s with:\nami:\n  id: %s", set.Object(), strings.Join(amiPath(set), "."), id)
}
