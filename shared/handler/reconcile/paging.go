package reconcile

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
)

// outage is the ledger's record of a cluster that cannot add nodes.
type outage struct {
	Since time.Time `json:"since,omitzero"`
}

// page logs the line that a cluster's paging alarm counts. The alarm resolves when
// the lines stop, so they go on until a successful look finds the cluster well.
func (h Handler) page(ctx context.Context, name string, out cluster.Outcome) {
	now, broken := h.Notifier.Clock.Now(), cannotAddNodes(out)
	unseen := out.Partial || finding.Blinded(out.Findings) || slices.Contains(out.Unchecked, finding.ImageFailed)
	outages := ledger.Table[outage]{Store: h.Notifier.Ledger, Kind: "outage"}
	record := outages.Update(ctx, name, func(o *outage) {
		if broken && o.Since.IsZero() {
			o.Since = now
		} else if !broken && !unseen {
			o.Since = time.Time{}
		}
	})
	if unseen && !broken && silenced(out.Findings) {
		return
	}
	lasted := !record.Since.IsZero() && now.Sub(record.Since) >= incident.NextSweep
	// If the ledger did not take it, every sweep would be the first. Better a page too early than none.
	if lasted || broken && outages.Get(ctx, name).Since.IsZero() {
		zerolog.Ctx(ctx).Warn().Str("cluster", name).Time("since", record.Since).Msg(env.CannotAddNodes)
	}
}

func cannotAddNodes(out cluster.Outcome) bool {
	if out.Broken != nil {
		// An object pages unless all that is wrong with it is silenced.
		silenced, loud := map[string]bool{}, map[string]bool{}
		for _, f := range out.Findings {
			silenced[f.Object] = silenced[f.Object] || f.Silenced
			loud[f.Object] = loud[f.Object] || f.State == finding.Attention && !f.Silenced
		}
		return slices.ContainsFunc(slices.Collect(maps.Keys(out.Broken)), func(object string) bool { return loud[object] || !silenced[object] })
	}
	return slices.ContainsFunc(out.Findings, func(f finding.Finding) bool {
		// The cluster as a whole and its secret say how amiferry is set up, not what launches.
		return f.State == finding.Attention && !f.Silenced && !f.Reason.FailedLook() && f.Object != "cluster" && f.Kind() != "secret"
	})
}

// silenced reports whether there are alerts, and a silence covers them all.
func silenced(findings []finding.Finding) bool {
	alerts := slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return !f.Alerts() })
	return len(alerts) > 0 && !slices.ContainsFunc(alerts, func(f finding.Finding) bool { return !f.Silenced })
}
