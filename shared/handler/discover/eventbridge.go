package discover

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

// EventBridge is the account's default bus.
type EventBridge struct{ Client *eventbridge.Client }

// Put implements Bus.
func (b EventBridge) Put(ctx context.Context, events []Announcement) error {
	const batchSize = 10
	var errs []error
	for batch := range slices.Chunk(events, batchSize) {
		input := &eventbridge.PutEventsInput{}
		for _, e := range batch {
			detail, err := json.Marshal(e.Detail)
			if err != nil {
				return err
			}
			input.Entries = append(input.Entries, types.PutEventsRequestEntry{
				Source: aws.String(event.Source), DetailType: &e.Type, Detail: aws.String(string(detail)),
			})
		}
		out, err := b.Client.PutEvents(ctx, input)
		if err == nil && out.FailedEntryCount > 0 {
			err = fmt.Errorf("EventBridge refused %d of %d", out.FailedEntryCount, len(batch))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("announce new images: %w", err))
		}
	}
	return errors.Join(errs...)
}
