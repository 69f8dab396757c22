//go:build e2e

package karpenter

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// queue is the SQS queue to which EventBridge sends the ends of instances. It delivers each once.
type queue struct{ messages chan message }

type message struct{ Body, ReceiptHandle string }

func newQueue() *queue { return &queue{make(chan message, 1000)} }

func (q *queue) terminated(instance string, at time.Time) {
	q.messages <- message{ReceiptHandle: instance, Body: fmt.Sprintf(`{"version": "0", "source": "aws.ec2", "time": %q,
  "detail-type": "EC2 Instance State-change Notification", "detail": {"instance-id": %q, "state": "terminated"}}`, at.Format(time.RFC3339), instance)}
}

// before answers the calls for SQS, and hands all others to next.
func (q *queue) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("X-Amz-Target") {
		case "AmazonSQS.GetQueueUrl":
			fmt.Fprintf(w, `{"QueueUrl": "http://%s/interruptions"}`, r.Host)
		case "AmazonSQS.DeleteMessage":
			fmt.Fprint(w, "{}")
		case "AmazonSQS.ReceiveMessage":
			_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice a caller that has gone
			select {
			case m := <-q.messages:
				_ = json.NewEncoder(w).Encode(struct{ Messages []message }{[]message{m}})
			case <-r.Context().Done():
			}
		default:
			next.ServeHTTP(w, r)
		}
	})
}
