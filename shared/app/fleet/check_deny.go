package fleet

import (
	"cmp"
	"context"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// allDenied lists what the config and the controls deny a cluster, for a run that changes nothing. The error says that there may be more.
func (f Fleet) allDenied(ctx context.Context, c config.Cluster) ([]string, error) {
	controls := f.Controls(ctx).In(c.Name)
	denied, _, err := f.denied(ctx, c, true)
	return append(denied, controls.Releases(control.Deny)...), cmp.Or(err, controls.Err)
}

// denyInDoubt is a check's warning that it could not learn all that is denied. It is nil if err is.
func denyInDoubt(err error) []finding.Finding {
	if err == nil {
		return nil
	}
	f := finding.FromError("deny", err)
	f.State = finding.Warning
	return []finding.Finding{f}
}

// CheckDenied warns of the subjects, all in one account, whose release is denied. named is the cluster that a person chose, or "".
func (f Fleet) CheckDenied(ctx context.Context, account, named string, subjects []bootcheck.Subject) (findings []finding.Finding) {
	checker, lists := f.org.In(account).Checker, map[string][]string{}
	for _, s := range subjects {
		c, _ := f.org.Config.Cluster(cmp.Or(named, s.Cluster))
		list, known := lists[c.Name]
		if !known {
			list, _ = f.allDenied(ctx, c) // a boot check needs no right to the ledger, which itself warns if it cannot be read
			lists[c.Name] = list
		}
		if len(list) == 0 {
			continue
		}
		// The boot check reports an image that cannot be read.
		if img, _ := checker.Image(ctx, s.Region, s.Image); img.ID != "" && f.org.Denials.SourceOf(img, checker.Mirrors).In(list) {
			findings = append(findings, finding.Finding{
				Cluster: s.Cluster, Object: s.Object, State: finding.Warning, Reason: finding.ImageDenied, Message: "It would launch " + img.ID + ", " + img.Name + ", which is denied.",
			})
		}
	}
	return findings
}
