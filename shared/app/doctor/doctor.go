// Package doctor checks the parts of a set-up that would otherwise fail in
// silence. It changes nothing, and every failure comes with its fix.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Doctor checks one config against one account.
type Doctor struct {
	Config config.Config
	// Only, if set, is the one cluster to check.
	Only  string
	Clock clock.Clock
	// Stack is the deployed stack, unless StackErr says why there is none.
	Stack    stack.Stack
	StackErr error

	// Connect must use the stored kubeconfigs, as the stack does.
	Connect kube.Connector
	Cloud   *cloud.Client
	Trails  trailAPI
	Topics  topicAPI
	Queues  queueAPI
	Keys    keyAPI
}

type check func(context.Context) []finding.Finding

// Run makes every check. One that cannot be made is a finding too.
func (d Doctor) Run(ctx context.Context) []finding.Finding {
	checks := []check{d.stack}
	if d.StackErr == nil {
		checks = append(checks, d.subscriptions, d.chat, d.deadLetters)
	}
	checks = slices.Concat(checks, d.trailChecks(), d.regionChecks(), d.keyChecks())
	for _, c := range d.Config.Clusters {
		if d.Only != "" && d.Only != c.Name {
			continue
		}
		checks = append(checks, func(ctx context.Context) []finding.Finding {
			return finding.InCluster(c.Name, append(d.credential(ctx, c), d.sweeps(ctx, c)...))
		})
	}
	return slices.Concat(parallel.Map(checks, func(run check) []finding.Finding { return run(ctx) })...)
}

func passed(object, format string, args ...any) []finding.Finding {
	return problem(object, finding.OK, finding.CheckPassed, "", format, args...)
}

func problem(object string, state finding.State, reason finding.Reason, next, format string, args ...any) []finding.Finding {
	return []finding.Finding{{Object: object, State: state, Reason: reason, Next: next, Message: fmt.Sprintf(format, args...)}}
}

func failed(object string, err error) []finding.Finding {
	return []finding.Finding{finding.FromError(object, err)}
}
