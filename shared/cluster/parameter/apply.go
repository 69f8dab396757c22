package parameter

import (
	"context"
	"errors"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Apply implements converge.Driver.
func (r *run) Apply(ctx context.Context, steps []step) converge.Applied {
	errs := make([]error, len(steps))
	for i, s := range steps {
		if s.Finding.To == "" {
			errs[i] = r.save(ctx, s.Finding.Object, s.Record)
		} else if errs[i] = r.write(ctx, s); errs[i] == nil {
			r.s.Moved[s.Name] = true
		}
	}
	return converge.Applied{Errs: errs}
}

// write records the intent and makes the call. The next look turns the intent into marks, in this run or a later one.
func (r *run) write(ctx context.Context, s step) error {
	written, err := r.Mirrors.WriteParameter(ctx, s.Name, s.Seen, image.Ref{Region: r.Settings.Region, ID: s.Finding.To}, func() error {
		if err := r.save(ctx, s.Finding.Object, s.Record); !s.Urgent || !errors.Is(err, ledger.ErrNotStored) {
			return err
		}
		return nil
	})
	if finding.Is(err, finding.WriteConflict) || err == nil && !written {
		return converge.ErrReplan
	}
	return err
}
