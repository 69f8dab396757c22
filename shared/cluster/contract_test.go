package cluster_test

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// contract is what every driver must do. Its cases see only what a user does: objects, findings and messages.
var contract = map[string]func(*estate){
	"a release is followed, told of once, and then left alone": func(e *estate) {
		e.follow(1)
		e.names(e.prod, 1)
		e.toldOnce(finding.NewRelease)
		e.writes()
		e.sweeps(2)
		rigtest.Equal(e.T, "writes", e.writes(), 0)
	},
	"a dry run writes nothing": func(e *estate) {
		e.behindAWindow()
		e.finds(e.visit("prod", fleet.Visit{DryRun: true, SkipGates: true}), finding.Planned, finding.GatesSkipped)
		rigtest.Equal(e.T, "writes", e.writes(), 0)
	},
	"a window holds until a person skips it": func(e *estate) {
		e.behindAWindow()
		e.finds(e.visit("prod", fleet.Visit{SkipGates: true}), finding.Changed, finding.GatesSkipped)
		e.names(e.prod, 1)
	},
	"soak holds, also for adopt and --skip-gates": func(e *estate) {
		e.settings().Soak = config.Duration(24 * time.Hour)
		e.follow(1)
		e.command("prod", rollout.Adopt, "a")
		e.finds(e.visit("prod", fleet.Visit{SkipGates: true}), finding.Waiting, finding.Soaking)
		e.names(e.prod, 0)
	},
	"what a tool owns is only proposed": func(e *estate) {
		e.command("prod", rollout.Unmark, "a")
		e.store.own("a")
		e.finds(e.follow(1), finding.Warning, finding.EditProposed)
		e.names(e.prod, 0)
	},
	"ignore protects an object in any letter case": func(e *estate) {
		e.store.mark("a", "amiferry/ignore", "True")
		e.follow(1)
		e.names(e.prod, 0)
		e.finds(e.command("prod", rollout.Adopt, "a"), finding.Attention, finding.Ignored)
	},
	"one wrong name stops a command": func(e *estate) {
		e.follow(1)
		if found := e.command("prod", rollout.Rollback, "a", "typo"); !finding.Any(found, finding.Attention) {
			e.T.Errorf("got %+v", found)
		}
		e.names(e.prod, 1)
	},
	"a rollback is made once, and lasts until adopt": func(e *estate) {
		e.follow(1)
		e.finds(e.command("prod", rollout.Rollback, "a"), finding.Changed, finding.RolledBack)
		e.finds(e.command("prod", rollout.Rollback, "a"), finding.OK, finding.RolledBack)
		e.forget()
		e.sweeps(8)
		e.names(e.prod, 0)
		e.command("prod", rollout.Adopt, "a")
		e.sweeps(4)
		e.names(e.prod, 1)
	},
	"a rollback keeps the other objects off that release": func(e *estate) {
		e.follow(1)
		e.prod.add("b")
		e.command("prod", rollout.Rollback, "a")
		e.sweeps(4)
		if got := e.prod.release("b"); got != 0 || slices.ContainsFunc(e.sweeps(1), func(f finding.Finding) bool { return f.To != "" }) {
			e.T.Errorf("b is on release %d, or is offered another", got)
		}
	},
	"a revert by hand keeps the other objects off that release": func(e *estate) {
		e.follow(1)
		e.prod.add("b")
		e.prod.put("a", "b")
		if found := e.sweeps(4); e.prod.release("b") != 0 || slices.ContainsFunc(found, func(f finding.Finding) bool { return f.To != "" }) {
			e.T.Errorf("b has moved, or is offered a move: %+v", found)
		}
	},
	"so does one before the release has had its verdict": func(e *estate) {
		e.settings().Canary = new(false)
		e.publish(1, true)
		e.sweeps(3)
		e.names(e.prod, 1)
		e.prod.add("b")
		e.prod.put("a", "b")
		if found := e.sweeps(1); slices.ContainsFunc(found, func(f finding.Finding) bool { return f.To != "" }) {
			e.T.Errorf("a move is offered: %+v", found)
		}
	},
	"deleting the object that tried a release does not": func(e *estate) {
		e.follow(1)
		e.prod.add("b")
		e.store.remove("a")
		if found := e.sweeps(1); !slices.ContainsFunc(found, func(f finding.Finding) bool { return f.To != "" }) {
			e.T.Errorf("b is offered no move: %+v", found)
		}
	},
	"a rolled-back release is no fallback, and no way back": func(e *estate) {
		e.follow(1)
		e.command("prod", rollout.Rollback, "a")
		e.settings().Soak = config.Duration(time.Hour)
		e.follow(2)
		e.names(e.prod, 0)
		e.sweeps(12)
		e.names(e.prod, 2)
		e.command("prod", rollout.Rollback, "a")
		e.names(e.prod, 0)
	},
	"after waits for a node, and a failure there holds it until a retry": func(e *estate) {
		e.settings().After = []string{"staging"}
		e.publish(1, true)
		e.finds(e.sweeps(12), finding.Warning, finding.FailedEarlier)
		e.names(e.prod, 0)
		e.command("staging", rollout.Rollback, "a")
		e.forget()
		e.finds(e.sweeps(3), finding.Warning, finding.FailedEarlier)
		e.finds(e.command("staging", rollout.Retry, "a"), finding.Changed, finding.FailureCleared)
		e.follow(2)
		e.names(e.prod, 2)
	},
	"a rollback in staging ends its vouching": func(e *estate) {
		e.settings().After = []string{"staging"}
		e.behindAWindow()
		e.command("staging", rollout.Rollback, "a")
		e.settings().Window = nil
		e.finds(e.sweeps(2), finding.Warning, finding.FailedEarlier)
		e.names(e.prod, 0)
	},
	"propose mode makes no canary unasked": func(e *estate) {
		e.settings().Mode = config.Propose
		e.writes()
		e.finds(e.follow(1), finding.Warning, finding.EditProposed)
		rigtest.Equal(e.T, "writes", e.writes(), 0)
	},
	"a patch that loses its answer is told of once": func(e *estate) {
		e.store.loseAnswers()
		e.follow(1)
		e.names(e.prod, 1)
		e.toldOnce(finding.NewRelease)
	},
	"a conflict that lasts needs attention": func(e *estate) {
		e.behindAWindow()
		e.settings().Window = nil
		e.store.contend(true)
		e.finds(e.sweeps(1), finding.Waiting, finding.WriteConflict)
		e.finds(e.sweeps(2), finding.Attention, finding.WriteConflict)
		e.store.contend(false)
		e.sweeps(1)
		e.names(e.prod, 1)
	},
	"release removes every mark, in any mode": func(e *estate) {
		e.follow(1)
		e.settings().Mode = config.Report
		e.finds(e.command("prod", rollout.Unmark, "a"), finding.Changed, finding.Released)
		rigtest.Equal(e.T, "marks left", e.store.marks("a"), nil)
		e.names(e.prod, 1)
	},
}

// spareContract is for the drivers that boot a spare node, and take a release back themselves. For a node group, EKS does both.
var spareContract = map[string]func(*estate){
	"a canary keeps a bad release from every object, until a retry": func(e *estate) {
		e.publish(1, true)
		e.never(1, 12)
		e.Ledger.Wipe()
		e.finds(e.never(1, 8), finding.Attention, finding.ImageFailed)
		e.canaries(1)
		e.mend(1)
		e.finds(e.command("prod", rollout.Retry, "a"), finding.Changed, finding.FailureCleared)
		e.sweeps(4)
		e.names(e.prod, 1)
		e.canaries(1)
	},
	"canary: true holds a proposal until it has passed": func(e *estate) {
		e.settings().Mode, e.settings().Canary = config.Propose, new(true)
		e.publish(1, true)
		for range 12 {
			if found := e.sweeps(1); slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Reason == finding.EditProposed }) {
				e.T.Fatalf("got %+v", found)
			}
		}
		e.finds(e.follow(2), finding.Warning, finding.EditProposed)
		e.names(e.prod, 0)
		e.canaries(2)
	},
	"a canary whose creation loses its answer is made once": func(e *estate) {
		e.server().LoseAnswer = func(method string) bool { return method == http.MethodPost }
		e.follow(1)
		e.names(e.prod, 1)
		e.canaries(1)
	},
	"with no canary, a release that gives no node is undone, once": func(e *estate) {
		e.settings().Canary = new(false)
		e.publish(1, true)
		e.launch(1)
		e.names(e.prod, 0)
		e.toldOnce(finding.RolledBack)
		e.Ledger.Wipe()
		e.never(1, 8)
		e.command("prod", rollout.Retry, "a")
		e.finds(e.launch(1), finding.Attention, e.driver.noNode)
		e.names(e.prod, 1)
	},
	"rollbackOnFailure: false leaves that to a person": func(e *estate) {
		e.settings().Canary, e.settings().RollbackOnFailure = new(false), new(false)
		e.publish(1, true)
		e.finds(e.launch(1), finding.Attention, e.driver.noNode)
		e.names(e.prod, 1)
	},
}

func TestContract(t *testing.T) {
	for kind, d := range drivers {
		cases := maps.Clone(contract)
		if d.nodes != (kube.Resource{}) {
			maps.Copy(cases, spareContract)
		}
		for name, play := range cases {
			t.Run(string(kind)+"/"+name, func(t *testing.T) { play(newEstate(t, kind)) })
		}
	}
}
