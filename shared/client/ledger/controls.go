package ledger

import (
	"context"
	"time"

	"github.com/amiferry/amiferry/shared/control"
)

// Controls is the record of deny, freeze, expedite and silence. It is one item,
// so that a run pays one read for all of them. Store is the hub's.
type Controls struct{ Store Store }

const controlsItem = "all"

func (c Controls) table() Table[control.Record] {
	return Table[control.Record]{Store: c.Store, Kind: "controls", Lasting: true}
}

// InForce reads those that stand at a time.
func (c Controls) InForce(ctx context.Context, now time.Time) control.Set {
	record, err := c.table().Read(ctx, controlsItem)
	set := record.InForce(now)
	set.Err = err
	return set
}

// Update is Table.Update, but fails unless the result is stored. It never replaces a damaged record, which would lift every deny.
func (c Controls) Update(ctx context.Context, change func(*control.Record)) (control.Record, error) {
	record, err := c.table().update(ctx, controlsItem, func(r *control.Record, doubt error) error {
		if doubt == nil {
			change(r)
		}
		return doubt
	})
	if err != nil {
		return control.Record{}, err
	}
	return record, nil
}
