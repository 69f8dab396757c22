// Command discover is the Lambda function that announces new upstream images, and shares and publishes their copies.
package main

import (
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/discover"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

func main() {
	bootstrap.Start("discover", func(e bootstrap.Env) bootstrap.Func[finding.Document] {
		f := &copies.Service{Cloud: cloud.New(e.AWS), Ledger: e.Ledger(), Clock: e.Clock, Config: e.Config}
		return discover.Handler{
			Mirrors:  mirror.Service{Ferry: f, Streams: &web.Streams{}},
			Bus:      discover.EventBridge{Client: eventbridge.NewFromConfig(e.AWS)},
			Notifier: e.Notifier(),
		}.Handle
	})
}
