package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// write is a change of a parameter's value.
type write struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// writeRecord is the ledger's record of a parameter.
type writeRecord struct {
	// The write that SSM has not shown yet is kept so that a slow one is still announced.
	write
	// Last is the last that SSM showed. It has no From if the parameter was found to be right.
	Last write `json:"last,omitzero"`
	// Contested is the last day on which the parameter was left to another writer.
	Contested string `json:"contested,omitempty"`
}

func (s Service) writes() ledger.Table[writeRecord] {
	return ledger.Table[writeRecord]{Store: s.Ledger, Kind: "publishing"}
}

// noteContested keeps the record from expiring, which would set off another overwrite.
func (s Service) noteContested(ctx context.Context, object string) {
	s.writes().Update(ctx, object, func(rec *writeRecord) { rec.Contested = s.Clock.Now().UTC().Format(time.DateOnly) })
}

// rival is the claim of another stack's mirror on a copy, or "".
func (v view) rival(c image.Copy) image.Claim {
	holders := c.Holders()
	at := slices.IndexFunc(holders, func(claim image.Claim) bool { return claim != claim.Plain() && !v.stack.Owns(claim) })
	if at < 0 {
		return ""
	}
	return holders[at]
}

// holdsAlone reports whether no other stack would publish a copy. An image in place does not show who uses it.
func (v view) holdsAlone(c image.Copy) bool {
	return c.Ref != c.Source && v.heldBefore(c) && v.rival(c) == ""
}

// contested reports whether a write would only start, or go on with, a fight: another stack's
// copy has replaced this stack's value, or this very write was made before and undone. With no
// last write it goes ahead, since an earlier release may have published the other's copy.
func (v view) contested(p publication, seen image.Copy, last write) bool {
	if last.To == "" || last.To == p.seen {
		return false
	}
	return v.rival(seen) != "" && !v.heldBefore(seen) || last == write{From: p.seen, To: p.copy.ID}
}

func (v view) contestedFinding(p publication, seen image.Copy) finding.Finding {
	what := "which another writer has put back"
	if rival := v.rival(seen); rival != "" {
		what = "a copy of " + rival.Whose()
	}
	return finding.Finding{
		Object: p.object, Reason: finding.ParameterContested, State: finding.Attention,
		Message: fmt.Sprintf("Parameter %s holds %s, %s, in place of what this stack wrote. It is left as it is, and %s is not published.", p.name, p.seen, what, p.copy.Name),
		Next: "Give each stack its own publish path. If this one keeps " + v.Publish + ", then run:\n" + finding.Command(
			"aws", "ssm", "put-parameter", "--name", p.name, "--value", p.copy.ID, "--data-type", "aws:ec2:image", "--overwrite", "--region", p.copy.Region),
	}
}
