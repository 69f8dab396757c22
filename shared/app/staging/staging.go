// Package staging stages a disk in Azure for a person who waits for it. The
// upload itself is in package azure.
package staging

import (
	"context"
	"errors"
	"runtime/debug"

	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure"
)

// memoryLimit is a soft limit. The buffers and an xz dictionary are about
// 110 MB, and over a long upload the collector would let the heap double.
const memoryLimit = 192 << 20

// Run stages a blob through stage, shows the progress, and waits out another writer's lease.
// The waiter's timeout bounds the upload too.
func Run(ctx context.Context, waiter wait.Waiter, stage func(context.Context) (azure.Result, error)) (result azure.Result, err error) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(memoryLimit))
	ctx, cancel := context.WithTimeout(ctx, waiter.Timeout)
	defer cancel()
	waiter.Until(ctx, func() bool {
		result, err = stage(ctx)
		busy := finding.Is(err, finding.BlobBusy) && finding.IsTransient(err)
		if busy && !waiter.NoWait {
			waiter.Show("waiting for another writer's lease; that of a killed run lasts 30 seconds", -1)
		}
		return !busy
	})
	if p, ok := errors.AsType[*finding.Problem](err); ok && p.Transient && p.Next == "" {
		p.Next = "Run the same command again: it carries on from here."
	}
	return result, err
}
