// Package bus puts amiferry's own events on an account's default bus.
package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/amiferry/amiferry/shared/client/event"
)

// EventBridge is that bus.
type EventBridge struct{ Client *eventbridge.Client }

// Put fails unless the bus took every event.
func (b EventBridge) Put(ctx context.Context, events []event.Announcement) error {
	const batchSize = 10
	var errs []error
	for batch := range slices.Chunk(events, batchSize) {
		input := &eventbridge.PutEventsInput{}
		for _, e := range batch {
			detail, _ := json.Marshal(e.Detail) // strings, which cannot fail
			input.Entries = append(input.Entries, types.PutEventsRequestEntry{
				Source: aws.String(event.Source), DetailType: &e.Type, Detail: aws.String(string(detail)),
			})
		}
		out, err := b.Client.PutEvents(ctx, input)
		if err == nil && out.FailedEntryCount > 0 {
			err = fmt.Errorf("EventBridge refused %d of %d", out.FailedEntryCount, len(batch))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("announce %s: %w", batch[0].Type, err))
		}
	}
	return errors.Join(errs...)
}
