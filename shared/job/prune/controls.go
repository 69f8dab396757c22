package prune

import (
	"context"

	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

func (p Pruner) controls(ctx context.Context) control.Set {
	if p.Controls == nil {
		return control.Set{}
	}
	return p.Controls(ctx)
}

// stopped fails under a freeze of everything, and while there may be one.
func stopped(controls control.Set) error {
	if freeze, frozen := controls.In("").Frozen(); frozen {
		p := finding.Problemf(finding.Frozen, freeze.HowToEnd(), "%s", freeze.Quote())
		p.Transient = true
		return p
	}
	return controls.Err
}

// recheck fails once the controls have changed. After a new deny, a copy that was to go may be the way back.
func (p Pruner) recheck(ctx context.Context) error {
	now := p.controls(ctx)
	if err := stopped(now); err != nil || now.Same(p.planned) {
		return err
	}
	return finding.Transientf(finding.PruneUnfinished, "a control was given or ended during this run")
}
