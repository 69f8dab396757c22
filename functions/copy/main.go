// Command copy is the Lambda function that starts, finishes and retries copies of images.
package main

import (
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/copier"
)

func main() {
	bootstrap.Start("copy", func(e bootstrap.Env) bootstrap.Func[copier.Response] {
		org := jobs.Wire(e.Config, jobs.Through(e.Access(env.Copy)), e.Ledger, e.Clock, &web.Streams{})
		return copier.Handler{Org: org, Notifier: e.Notifier(), Region: e.AWS.Region}.Handle
	})
}
