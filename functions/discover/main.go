// Command discover is the Lambda function that announces new upstream images, and shares and publishes their copies.
package main

import (
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/discover"
)

func main() {
	bootstrap.Start("discover", func(e bootstrap.Env) bootstrap.Func[finding.Document] {
		j := jobs.Wire(e.Config, cloud.New(e.AWS), e.Ledger(), e.Clock, &web.Streams{})
		bus := discover.EventBridge{Client: eventbridge.NewFromConfig(e.AWS)}
		return discover.Handler{Mirrors: j.Mirrors, Copies: j.Copies, Ledger: j.Ledger, Clock: e.Clock, Bus: bus, Notifier: e.Notifier()}.Handle
	})
}
