package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// exitWorld is an estate, and the context of the run that is tested.
type exitWorld struct {
	*estate
	ctx       context.Context
	interrupt func()
	// args ends the command line, for a world that has addresses of its own.
	args string
}

type circumstance func(*exitWorld)

func after(line string) circumstance { return func(w *exitWorld) { w.run(0, line+w.args) } }

func inMode(mode string) circumstance { return func(w *exitWorld) { w.configure("mode: " + mode) } }

func ignored(r kube.Resource, name string) circumstance {
	return func(w *exitWorld) {
		programs.Must(w.t, w.prod.Client.Patch(w.t.Context(), r, name, okdsim.Object(`metadata: {annotations: {%s: "true"}}`, rollout.AnnotationIgnore)))
	}
}

func awsDenies(action string) circumstance {
	return func(w *exitWorld) { w.EC2.Fail(action, "eu-west-1", 100, ec2sim.ErrDenied) }
}

func newRelease(w *exitWorld) {
	next, err := okdsim.Publish(w.EC2, okdsim.Stream("10.0.20251103-0"))
	programs.Must(w.t, err)
	programs.Must(w.t, w.prod.SetStream(w.t.Context(), next.JSON))
	w.runMachineAPI(w.prod)
}

// advanced leaves prod's set with an earlier image to return to.
func advanced(w *exitWorld) {
	w.run(0, "apply --cluster prod")
	newRelease(w)
	w.run(0, "apply --cluster prod")
	w.Clock.Advance(time.Minute) // the canary's Node goes
}

func readOnly(w *exitWorld) {
	w.prod.API.Before = func(r kubesim.Request) error {
		if r.Writes() && r.Manager == kube.Manager {
			return apierrors.NewForbidden(apischema.GroupResource{Resource: r.Plural}, r.Name, errors.New(`User "reader" cannot write`))
		}
		return nil
	}
}

func stoppedAtOnce(w *exitWorld) { w.interrupt() }

func stoppedWaiting(w *exitWorld) { w.Clock.OnAdvance(w.interrupt) }

func stoppedWriting(w *exitWorld) {
	w.prod.API.Before = func(r kubesim.Request) error {
		if r.Method != http.MethodGet {
			w.interrupt()
			return apierrors.NewServiceUnavailable("the client has gone")
		}
		return nil
	}
}

func mirrored(w *exitWorld) {
	w.write("amiferry.yaml", strings.TrimSuffix(publishingMirror, "}")+", prune: {keep: 1}}")
}

func prunable(w *exitWorld) {
	mirrored(w)
	w.run(0, "mirror")
	newRelease(w)
	w.run(0, "mirror")
	w.EC2.AgeParameter(rig.Region, "/scos/x86_64", 8*24*time.Hour)
}

func anImage(w *exitWorld) { w.args = " " + w.source + " --from us-east-1 --to eu-west-1" }

func aDisk(w *exitWorld) {
	r := stageSetup(w.t)
	w.args = " " + r.file + " --to " + r.to
}

func bareMetal(spare bool) circumstance {
	return func(w *exitWorld) {
		c, site, _ := eksaWithCluster(w.t)
		if spare {
			site.AddHost("cp-4", "cp", false)
		}
		w.args = strings.TrimPrefix(c.setImage(), "set-image")
	}
}

func TestExitStatusOfEveryCommandThatWrites(t *testing.T) {
	const (
		apply, adopt      = "apply --cluster prod", "adopt worker --cluster prod"
		rollback, release = "rollback worker --cluster prod", "release worker --cluster prod"
		connect, setImage = "connect --cluster prod --kubeconfig prod.kc", "set-image --yes --no-wait"
		edit              = "edit . --cluster prod"
	)
	type given = []circumstance
	paused, skipped := ignored(okd.Infrastructures, "cluster"), ignored(okd.MachineSets, "worker")
	tested := []string{"demo", "nodes", "plan", "check", "config", "doctor", "status", "history", "member-template", "explain"} // these change nothing
	for _, tc := range []struct {
		line, when string
		given      given
		status     int
		says       string
	}{
		{apply, "done", nil, 0, "changed"},
		{apply, "nothing to do", given{after(apply)}, 0, "machineset/worker"},
		{apply, "report mode", given{inMode("report")}, 2, "attention"},
		{apply, "propose mode", given{inMode("propose")}, 2, "EditProposed"},
		{apply, "paused", given{after(apply), paused}, 2, "NotDone"},
		{apply, "paused with a broken set", given{paused}, 2, "the cluster is paused"},
		{apply, "refused", given{readOnly}, 2, "ClusterForbidden"},
		{apply, "stopped at once", given{stoppedAtOnce}, 2, "Interrupted"},
		{apply, "stopped waiting", given{stoppedWaiting}, 2, "Interrupted"},
		{apply, "stopped writing", given{stoppedWriting}, 2, "Interrupted"},

		{adopt, "done", given{after(apply)}, 0, "Adopted"},
		{adopt, "report mode", given{after(apply), inMode("report")}, 2, "Nothing was adopted"},
		{adopt, "propose mode", given{after(apply), inMode("propose")}, 2, "Nothing was adopted"},
		{adopt, "paused", given{paused}, 2, "Paused"},
		{adopt, "ignored", given{skipped}, 2, "Ignored"},
		{"adopt --all --cluster prod", "all ignored", given{skipped}, 2, "NotDone"},
		{"adopt nobody --cluster prod", "no such set", nil, 2, "NoSuchMachineSet"},
		{adopt, "refused", given{after(apply), readOnly}, 2, "ClusterForbidden"},
		{adopt, "stopped writing", given{after(apply), stoppedWriting}, 2, "Interrupted"},

		{rollback, "done", given{advanced}, 0, "changed"},
		{rollback, "nothing to do", given{advanced, after(rollback)}, 0, "already rolled back"},
		{rollback, "report mode", given{advanced, inMode("report")}, 0, "changed"},
		{rollback, "propose mode", given{advanced, inMode("propose")}, 0, "changed"},
		{rollback, "paused", given{advanced, paused}, 0, "changed"},
		{rollback, "report mode, with its rights", given{advanced, inMode("report"), readOnly}, 2, "ClusterForbidden"},
		{rollback, "ignored", given{advanced, skipped}, 2, "attention"},
		{rollback, "no earlier image", nil, 2, "RollbackRefused"},
		{rollback, "refused", given{advanced, readOnly}, 2, "ClusterForbidden"},
		{rollback, "stopped writing", given{advanced, stoppedWriting}, 2, "Interrupted"},

		{release, "done", given{after(apply)}, 0, "were removed"},
		{release, "nothing to do", nil, 0, "none of amiferry's marks"},
		{release, "report mode", given{after(apply), inMode("report")}, 0, "were removed"},
		{release, "paused", given{after(apply), paused}, 2, "Paused"},
		{release, "refused", given{after(apply), readOnly}, 2, "ClusterForbidden"},
		{release, "stopped writing", given{after(apply), stoppedWriting}, 2, "Interrupted"},

		{edit, "done", given{inGit, readOnly}, 0, "amiferry changed it"},
		{edit, "nothing to do", given{inGit, after(edit)}, 0, "already names"},
		{edit, "not in the folder", nil, 2, "EditByHand"},
		{edit, "paused", given{inGit, paused}, 2, "the cluster is paused"},
		{edit, "refused", given{inGit, awsDenies("CopyImage")}, 2, "attention"},
		{edit, "stopped waiting", given{inGit, stoppedWaiting}, 2, "Interrupted"},

		{"copy", "done", given{anImage}, 0, "changed"},
		{"copy", "nothing to do", given{anImage, after("copy")}, 0, "CopyReady"},
		{"copy --no-wait", "started", given{anImage}, 0, "CopyPending"},
		{"copy --no-wait", "refused", given{anImage, awsDenies("CopyImage")}, 2, "attention"},
		{"copy --no-wait", "stopped at once", given{anImage, stoppedAtOnce}, 2, "Interrupted"},
		{"copy", "stopped waiting", given{anImage, stoppedWaiting}, 2, "Interrupted"},

		{"mirror", "done", given{mirrored}, 0, "Published"},
		{"mirror", "nothing to do", given{mirrored, after("mirror")}, 0, "Mirrored"},
		{"mirror", "none configured", nil, 1, "lists no mirrors"},
		{"mirror", "refused", given{mirrored, awsDenies("PutParameter")}, 2, "AWSAccessDenied"},
		{"mirror", "stopped at once", given{mirrored, stoppedAtOnce}, 2, "Interrupted"},
		{"mirror", "stopped waiting", given{mirrored, stoppedWaiting}, 2, "Interrupted"},

		{"prune --yes", "done", given{prunable}, 0, "It was deleted"},
		{"prune --yes", "nothing to do", given{mirrored}, 0, "There are no copies"},
		{"prune --yes --forget old-abcde", "nothing to forget", given{mirrored}, 0, "nothing to forget"},
		{"prune", "not confirmed", given{prunable}, 2, "Add --yes"},
		{"prune --yes", "refused", given{prunable, awsDenies("DeregisterImage")}, 2, "attention"},
		{"prune --yes", "stopped at once", given{prunable, stoppedAtOnce}, 2, "Interrupted"},

		{"deny 9.0.20250510-0 --comment bad --no-stack", "done", nil, 0, "ControlGiven"},
		{"deny 9.0.20250510-0 --comment bad", "no stack", nil, 1, "there is no stack amiferry in account"},
		{"deny 9.0.20250510-0 --undo --no-stack", "nothing to undo", nil, 1, "nothing was undone"},
		{"freeze --undo --no-stack", "done", given{after("freeze --comment sale --no-stack")}, 0, "ControlUndone"},
		{"expedite 9.0.20250511-0 --comment fix --no-stack", "no such release", nil, 1, "coreos@9.0.20250510-0"},
		{"silence cluster/prod/* --for 1h --comment known --no-stack", "done", nil, 0, "ControlGiven"},

		{connect, "done", nil, 0, "Stored"},
		{connect, "nothing to do", given{after(connect)}, 0, "rights match"},
		{connect, "refused", given{readOnly}, 1, "administrator"},
		{connect, "stopped writing", given{stoppedWriting}, 1, "stopped"},
		{connect + " --remove", "done", given{after(connect)}, 0, "Disconnected"},
		{connect + " --remove", "refused", given{after(connect), readOnly}, 1, "administrator"},

		{"init --config new.yaml", "done", nil, 0, "Wrote"},
		{"init", "refused", nil, 1, "left as it is"},
		{"init --config new.yaml", "stopped at once", given{stoppedAtOnce}, 1, "stopped"},

		{setImage, "done", given{bareMetal(true)}, 0, "ImageURLSet"},
		{setImage, "still rolling", given{bareMetal(true), after(setImage)}, 2, "ReimageRunning"},
		{setImage, "refused", given{bareMetal(false)}, 2, "Nothing was changed"},
		{"set-image", "not confirmed", given{bareMetal(true)}, 2, "Nothing was changed"},
		{"set-image --yes", "stopped waiting", given{bareMetal(true), stoppedWaiting}, 2, "Interrupted"},

		{"stage", "done", given{aDisk}, 0, "changed"},
		{"stage", "nothing to do", given{aDisk, after("stage")}, 0, "already holds"},
		{"stage --sha256 " + strings.Repeat("0", 64), "refused", given{aDisk}, 1, "hash"},
		{"stage", "stopped at once", given{aDisk, stoppedAtOnce}, 2, "Interrupted"},
	} {
		command := strings.Fields(tc.line)[0]
		tested = append(tested, command)
		t.Run(command+"/"+tc.when, func(t *testing.T) {
			w := &exitWorld{estate: newEstate(t, "")}
			w.ctx, w.interrupt = context.WithCancel(t.Context())
			for _, arrange := range tc.given {
				arrange(w)
			}
			w.runIn(w.ctx, tc.status, tc.line+w.args, tc.says)
		})
	}
	for _, cmd := range (&app{}).rootCommand().Commands() {
		if !slices.Contains(tested, cmd.Name()) {
			t.Errorf("%s has no row", cmd.Name())
		}
	}
}
