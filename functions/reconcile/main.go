// Command reconcile is the Lambda function that observes, repairs and reports on one cluster at a time.
package main

import (
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/reconcile"
	"github.com/amiferry/amiferry/shared/job/copies"
)

func main() {
	bootstrap.Start("reconcile", func(e bootstrap.Env) bootstrap.Func[finding.Document] {
		f := &copies.Service{Cloud: cloud.New(e.AWS), Ledger: e.Ledger(), Clock: e.Clock, Config: e.Config}
		return reconcile.Handler{
			Fleet:    fleet.Fleet{Ferry: f, Connect: kube.FromSecrets(secret.New(e.AWS, ""), e.Clock)},
			Streams:  &web.Streams{},
			Notifier: e.Notifier(),
		}.Handle
	})
}
