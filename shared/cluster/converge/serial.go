package converge

import (
	"context"

	"github.com/amiferry/amiferry/shared/client/ledger"
)

// Replace stores a record that a run has planned on, unless another run has stored one since
// it was read. serial points at a record's count of writes, which this adds one to.
func Replace[T any](ctx context.Context, table ledger.Table[T], name string, record T, serial func(*T) *int) error {
	var outdated bool
	_, stored := table.TryUpdate(ctx, name, func(latest *T) {
		if outdated = *serial(latest) != *serial(&record); !outdated {
			*latest = record
			*serial(latest)++
		}
	})
	switch {
	case !stored:
		return ledger.ErrNotStored
	case outdated:
		return ledger.ErrConflict
	}
	return nil
}
