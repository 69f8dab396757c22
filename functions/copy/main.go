// Command copy is the Lambda function that starts, finishes and retries copies of images.
package main

import (
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/copier"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

func main() {
	bootstrap.Start("copy", func(e bootstrap.Env) bootstrap.Func[copier.Response] {
		f := &copies.Service{Cloud: cloud.New(e.AWS), Ledger: e.Ledger(), Clock: e.Clock, Config: e.Config}
		return copier.Handler{
			Mirrors:  mirror.Service{Ferry: f, Streams: &web.Streams{}},
			Notifier: e.Notifier(),
			Region:   e.AWS.Region,
		}.Handle
	})
}
