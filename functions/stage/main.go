// Command stage is the Lambda function that moves a mirror's new VHD into an Azure page blob.
package main

import (
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/stage"
)

func main() {
	bootstrap.Start("stage", func(e bootstrap.Env) bootstrap.Func[finding.Document] {
		return stage.Handler{
			Config:   e.Config,
			Streams:  &web.Streams{},
			Secrets:  secret.New(e.AWS, e.Config.Region),
			Ledger:   e.Ledger,
			Notifier: e.Notifier(),
			Clock:    e.Clock,
		}.Handle
	})
}
