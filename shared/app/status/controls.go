package status

import (
	"context"
	"time"

	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

// ControlsObject is the object of the finding which says that the controls could not be read.
const ControlsObject = "controls"

// Control is one that is in force. Every key is always there.
type Control struct {
	Kind   control.Kind `json:"kind"`
	Target string       `json:"target"`
	// Cluster is "" for every cluster and mirror.
	Cluster string    `json:"cluster"`
	Comment string    `json:"comment"`
	Actor   string    `json:"actor"`
	At      time.Time `json:"at"`
	// Until is nil if it lasts until it is undone.
	Until *time.Time `json:"until"`
}

// controls lists those in force, the oldest first, with a finding if there may be others.
func (r Reader) controls(ctx context.Context, only string) (list []Control, unread []finding.Finding) {
	set := r.Fleet.Controls(ctx)
	if set.Err != nil {
		unread = append(unread, unreadWarning(ControlsObject, "There may be controls that are not listed.", set.Err))
	}
	if only != "" {
		set = set.In(only)
	}
	list = []Control{}
	for _, c := range set.List {
		own := Control{Kind: c.Kind, Target: c.Target, Cluster: c.Cluster, Comment: c.Comment, Actor: c.Actor, At: c.At.UTC()}
		if !c.Until.IsZero() {
			own.Until = new(c.Until.UTC())
		}
		list = append(list, own)
	}
	return list, unread
}
