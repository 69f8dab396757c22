// Package triage turns an event into wake-ups for the clusters that it may
// concern. It goes by the event alone, and holds no kubeconfig.
package triage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/handler"
)

// Message is a wake-up with its place in the FIFO queue.
type Message struct {
	event.Wakeup
	// Group serialises the work on one cluster. Messages with the same
	// Deduplication are delivered once.
	Group, Deduplication string
}

// Queue takes messages.
type Queue interface {
	Send(ctx context.Context, messages []Message) error
}

// Handler is the triage function.
type Handler struct {
	Config config.Config
	Queue  Queue
	Clock  clock.Clock
	// Ledger is for drills only.
	Ledger ledger.Store
}

// Response lists the groups that were woken.
type Response struct {
	Woken []string `json:"woken"`
}

// Handle handles one event.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (Response, error) {
	e, err := event.Parse(payload)
	if err != nil {
		return Response{}, err
	}
	e.Time = cmp.Or(e.Time, h.Clock.Now())
	if drill, ok := e.Detail.(event.Drill); ok {
		return h.drill(ctx, e, drill.ID), nil
	}
	messages := route(h.Config, e)
	response := Response{Woken: []string{}}
	if len(messages) == 0 {
		unknown, _ := e.Detail.(event.Unknown)
		handler.Ignore(ctx, cmp.Or(unknown.Why, "it concerns no configured cluster"))
		return response, nil
	}
	for _, m := range messages {
		response.Woken = append(response.Woken, m.Group)
		zerolog.Ctx(ctx).Info().Str("cluster", m.Cluster).Str("cause", string(m.Cause)).Str("event", e.ID).Msg("waking")
	}
	return response, h.Queue.Send(ctx, messages)
}

// SQS is the stack's FIFO queue.
type SQS struct {
	Client *sqs.Client
	URL    string
}

// Send implements Queue. It is safe to repeat, as the queue drops duplicates.
func (q SQS) Send(ctx context.Context, messages []Message) error {
	const batchSize = 10
	var errs []error
	for batch := range slices.Chunk(messages, batchSize) {
		input := &sqs.SendMessageBatchInput{QueueUrl: &q.URL}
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
