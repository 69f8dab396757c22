package controls

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/nodegroup"
	"github.com/amiferry/amiferry/shared/cluster/parameter"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// Rollbacks gives the visits that take the objects back, and a finding for what no visit can.
// A visit passes over an object that has left the release since it was seen.
func Rollbacks(rel Release, uses []Use) (visits []fleet.Visit, left []finding.Finding) {
	for _, u := range uses {
		for _, f := range u.Unread {
			f.State = finding.Attention
			left = append(left, f)
		}
		_, commanded := fleet.TakesCommands(u.Cluster)
		cmd := rollout.Command{Verb: rollout.Rollback, From: rel.List()}
		for _, img := range u.Objects {
			// One name that the command does not take would stop it for the whole cluster.
			if !commanded || img.ControlPlane || strings.HasPrefix(img.Object, bootcheck.GroupObject("")) {
				left = append(left, u.stays(rel, img))
				continue
			}
			name := path.Base(img.Object)
			if strings.HasPrefix(img.Object, nodegroup.Prefix) || parameter.IsNamed(img.Object) {
				name = img.Object
			}
			cmd.Names = append(cmd.Names, name)
			if image.IsID(img.Image) && !img.Ignored && !slices.Contains(cmd.From, img.Image) {
				cmd.From = append(cmd.From, img.Image)
			}
		}
		if len(cmd.Names) > 0 {
			visits = append(visits, fleet.Visit{Cluster: u.Cluster, Command: cmd})
		}
	}
	return visits, left
}

// PassedOver has a finding for each object that a preview of the rollbacks neither moves nor refuses,
// as when a class selects the release in a way that amiferry does not write.
func PassedOver(rel Release, uses []Use, preview []finding.Finding) (findings []finding.Finding) {
	type place struct{ cluster, object string }
	settled := map[place]bool{}
	for _, f := range preview {
		if f.State != finding.OK && f.State != finding.Warning {
			settled[place{f.Cluster, f.Object}], settled[place{"", f.Object}] = true, true // a cluster with no entry has no name here
		}
	}
	for _, u := range uses {
		for _, img := range u.Objects {
			if !settled[place{u.Cluster.Name, img.Object}] && !settled[place{u.Cluster.Name, "cluster"}] {
				findings = append(findings, u.stays(rel, img))
			}
		}
	}
	return findings
}

func (u Use) stays(rel Release, img cluster.Image) finding.Finding {
	return finding.Finding{
		Account: u.Cluster.Account, Cluster: u.Cluster.Name, Object: img.Object, State: finding.Attention, Reason: finding.RollbackRefused,
		Message: fmt.Sprintf("It is on %s, and amiferry does not roll such an object back.", rel.Name), Next: "Give it an earlier image where it is defined.",
	}
}
