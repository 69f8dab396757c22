package rollout

import (
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
)

// Scope is what a run may do.
type Scope struct {
	Mode    config.Mode
	Command Command
	// Consented says that the config names the object itself, which counts as follow in any mode but report.
	Consented bool
	// ForEdit copies in any mode, writes nothing to the cluster, and proposes every change.
	ForEdit bool
	// DenyInDoubt says that an id in deny may stand for any release.
	DenyInDoubt bool
	// Controls are those that cover the cluster. Its source applies deny, and expedite's end of the soak.
	Controls control.Set
	Health   Health
}

func (s Scope) follows() bool {
	return s.Mode == config.Follow || s.Consented && s.Mode != config.Report
}

func (s Scope) modeWrites() bool { return s.Mode.Writes() || s.follows() }

// overridesMode is true of the commands that must work in an emergency, or to leave. The mode limits what amiferry does unasked.
func (s Scope) overridesMode() bool { return s.Command.Verb == Rollback || s.Command.Verb == Unmark }

// Writes reports whether the run may change the cluster.
func (s Scope) Writes() bool { return (s.modeWrites() || s.overridesMode()) && !s.ForEdit }

// ReportsOnly says that it may not even copy.
func (s Scope) ReportsOnly() bool { return s.Mode == config.Report && !s.overridesMode() && !s.ForEdit }

// Advances reports whether groups that work are moved, or their moves planned or proposed.
func (s Scope) Advances() bool {
	return (s.Mode != config.Repair || s.follows() || s.ForEdit) && !s.DenyInDoubt
}

// Proposes says why an object's changes go to a person, or is 0 if amiferry makes them.
func (s Scope) Proposes(o Object) Why {
	replaces, adopted := o.Effect == ReplacesNodes, o.Marks.Adopted != ""
	switch {
	case o.Owner != "" && (replaces || !adopted): // a patch that the owner undoes would replace the nodes twice
		return Owned
	case s.ForEdit:
		return Editing
	case s.overridesMode():
		return 0
	case !s.follows() && (replaces || s.Mode == config.Propose):
		return ModeForbids
	case replaces && !adopted:
		return NotAdopted
	case o.Reverted:
		return WasReverted
	case o.Preview:
		return InPreview
	}
	return 0
}

// MayMark reports whether the run may write an object's marks.
func (s Scope) MayMark(o Object) bool { return s.Writes() && s.Proposes(o) == 0 }

// InGit reports whether an object's changes belong in its manifest, so that no advice may send a person to rollback or apply.
func (s Scope) InGit(o Object) bool {
	why := s.Proposes(o)
	return why == Owned || why == Editing
}
