// Command copy is the Lambda function that starts, finishes and retries copies of images.
package main

import (
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/copier"
)

func main() {
	bootstrap.Start("copy", func(e bootstrap.Env) bootstrap.Func[copier.Response] {
		j := jobs.Wire(e.Config, cloud.New(e.AWS), e.Ledger(), e.Clock, &web.Streams{})
		return copier.Handler{Config: e.Config, Copies: j.Copies, Mirrors: j.Mirrors, Notifier: e.Notifier(), Region: e.AWS.Region}.Handle
	})
}
