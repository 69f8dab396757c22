// Package triage turns an event into wake-ups for the clusters that it may
// concern. It reads nothing but the event, and holds no kubeconfig.
package triage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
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

func route(cfg config.Config, e event.Event) (messages []Message) {
	// An event without an id, such as one sent by hand, is told apart by its time.
	byID := cmp.Or(e.ID, e.Time.Format(time.RFC3339Nano))
	if _, due := e.Detail.(event.PruneDue); due && cfg.Prunes() {
		return []Message{message(event.Wakeup{Prune: true, Cause: event.CauseSchedule}, "prune", byID)}
	}
	if failed, ok := e.Detail.(event.LaunchFailed); ok {
		return routeLaunch(cfg, e, failed)
	}
	for _, c := range cfg.Clusters {
		wake := func(cause event.Cause, same string) {
			messages = append(messages, message(event.Wakeup{Cluster: c.Name, Cause: cause}, clusterGroup(c), same))
		}
		switch e.Detail.(type) {
		case event.Schedule:
			wake(event.CauseSchedule, byID)
		case event.ImageState:
			// By id and not by time, so that no storm swallows the news that a copy is ready.
			if kind.Of(c.Kind).Copies && c.Region == e.Region {
				wake(event.CauseImage, byID)
			}
		}
	}
	return messages
}

func clusterGroup(c config.Cluster) string { return "cluster/" + c.Name }

func message(w event.Wakeup, group, same string) Message {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", group, w.Cause, same))
	return Message{Wakeup: w, Group: group, Deduplication: hex.EncodeToString(sum[:])}
}
