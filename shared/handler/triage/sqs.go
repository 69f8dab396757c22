package triage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/stack/env"
)

// SQS is the stack's FIFO queues.
type SQS struct {
	Client *sqs.Client
	// URL is the main queue's, and Networks is what those of the others start with.
	URL, Networks string
}

// Send implements Queue. It is safe to repeat, as the queues drop duplicates.
func (q SQS) Send(ctx context.Context, messages []Message) error {
	const atOnce = 16
	byQueue := map[string][]Message{}
	for _, m := range messages {
		url := q.URL
		if m.Network != "" {
			url = env.NetworkQueue(q.Networks, m.Network)
		}
		byQueue[url] = append(byQueue[url], m)
	}
	return errors.Join(parallel.MapLimit(atOnce, slices.Sorted(maps.Keys(byQueue)), func(url string) error { return q.sendTo(ctx, url, byQueue[url]) })...)
}

func (q SQS) sendTo(ctx context.Context, url string, messages []Message) error {
	const batchSize = 10
	var errs []error
	for batch := range slices.Chunk(messages, batchSize) {
		input := &sqs.SendMessageBatchInput{QueueUrl: &url}
		for _, m := range batch {
			body, _ := json.Marshal(m.Wakeup) // strings and numbers, which cannot fail
			input.Entries = append(input.Entries, types.SendMessageBatchRequestEntry{
				Id: &m.Deduplication, MessageBody: aws.String(string(body)), MessageGroupId: &m.Group, MessageDeduplicationId: &m.Deduplication,
			})
		}
		out, err := q.Client.SendMessageBatch(ctx, input)
		if err != nil {
			errs = append(errs, fmt.Errorf("queue wake-ups: %w", err))
			continue
		}
		for _, failed := range out.Failed {
			errs = append(errs, fmt.Errorf("queue a wake-up: %s: %s", aws.ToString(failed.Code), aws.ToString(failed.Message)))
		}
	}
	return errors.Join(errs...)
}
