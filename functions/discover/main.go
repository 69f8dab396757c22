// Command discover is the Lambda function that announces new upstream images, and shares and publishes their copies.
package main

import (
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/bus"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/discover"
)

func main() {
	bootstrap.Start("discover", func(e bootstrap.Env) bootstrap.Func[finding.Document] {
		org := jobs.Wire(e.Config, jobs.Through(e.Access(env.Discover)), e.Ledger, e.Clock, &web.Streams{})
		bus := bus.EventBridge{Client: eventbridge.NewFromConfig(e.AWS)}
		return discover.Handler{Org: org, Bus: bus, Notifier: e.Notifier()}.Handle
	})
}
