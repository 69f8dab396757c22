// Package triage turns an event into wake-ups for the clusters that it may
// concern. It goes by the event alone, and holds no kubeconfig.
package triage

import (
	"cmp"
	"context"
	"encoding/json"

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
	// Network chooses the queue, as config.NetworkOf names it.
	Network string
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
	e, account, err := handler.Admit(h.Config, payload)
	if err != nil {
		return Response{}, err
	}
	e.Time = cmp.Or(e.Time, h.Clock.Now())
	if drill, ok := e.Detail.(event.Drill); ok {
		return h.drill(ctx, e, account, drill.ID), nil
	}
	messages := route(h.Config, account, e)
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
