// Command reconcile is the Lambda function that observes, repairs and reports on one cluster at a time.
package main

import (
	"os"
	"runtime/debug"
	"time"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/handler/bootstrap"
	"github.com/amiferry/amiferry/shared/handler/reconcile"
)

func main() {
	// A run mostly waits, and at Go's default a large repair takes over 64 MB. Any sooner would slow the cold start.
	time.AfterFunc(time.Second, func() { debug.SetGCPercent(50) })
	bootstrap.Start("reconcile", func(e bootstrap.Env) bootstrap.Func[reconcile.Response] {
		access := e.Access(env.Reconcile)
		org := jobs.Wire(e.Config, jobs.Through(access), e.Ledger, e.Clock, &web.Streams{})
		connect := eks.Service{AWS: access.AWS, Clock: e.Clock}.Connector(kube.FromSecrets(secret.New(e.AWS, ""), e.Clock))
		return reconcile.New(org, connect, nil, e.Notifier()).Across(reconcile.Lambda(e.AWS, os.Getenv(env.NetworkFunctions))).Handle
	})
}
