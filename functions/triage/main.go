// Command triage is the Lambda function that turns events into wake-ups for clusters.
package main

import (
	"os"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/triage"
)

func main() {
	bootstrap.Start("triage", func(e bootstrap.Env) bootstrap.Func[triage.Response] {
		queue := triage.SQS{Client: sqs.NewFromConfig(e.AWS), URL: os.Getenv(env.QueueURL), Networks: os.Getenv(env.NetworkQueues)}
		return triage.Handler{Config: e.Config, Queue: queue, Clock: e.Clock, Ledger: e.Ledger}.Handle
	})
}
