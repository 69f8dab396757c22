//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const (
	stagingRegion = "eu-central-1"
	stagedConfig  = `clusters:
- {name: staging, region: eu-central-1, kubeconfigSecret: amiferry/staging, canary: %t}
- {name: prod, region: eu-west-1, kubeconfigSecret: amiferry/prod, after: [staging]}`
)

func TestRollout(t *testing.T) {
	s := deploy(t, startMoto(t), fmt.Sprintf(stagedConfig, false))
	first := s.publish(scos9)
	install := func(name, region string) (*cluster, string) {
		c := s.install(startOKDServer(t, "4.19"), okdsim.Options{InfraID: name + "-x7k2p", Region: region, Stream: first.JSON})
		s.connect(c, name)
		id := c.AddInstallerCopy(first.Source(image.X86)).ID
		c.addSet(okdsim.Set{Name: "worker", AMI: okd.AMI{ID: id}, Replicas: 1})
		c.launch()
		return c, id
	}
	staging, stagingImage := install("staging", stagingRegion)
	prod, prodImage := install("prod", home)
	upgrade := func(version string, fate okdsim.Fate) {
		next := s.publish(version)
		programs.Must(t, errors.Join(staging.SetStream(t.Context(), next.JSON), prod.SetStream(t.Context(), next.JSON)))
		staging.Fate = func(image.Image) okdsim.Fate { return fate }
		s.sweep()
		s.finishCopies()
		s.settle()
	}
	// Two sweeps, since the order of the clusters within one is open.
	boot := func() {
		staging.launch()
		s.sweep()
		s.sweep()
	}

	// The rights that connect gave before the canary was configured are not enough.
	s.reconfigure(fmt.Sprintf(stagedConfig, true))
	if out := s.cli(2, "doctor", "--cluster", "staging"); !strings.Contains(out, "create machines") {
		t.Errorf("doctor does not name the missing rights:\n%s", out)
	}
	s.connect(staging, "staging")

	upgrade(scos10, okdsim.KeyUnusable)
	boot()
	staging.wantImage("worker", stagingImage)
	prod.wantImage("worker", prodImage)
	told := fmt.Sprint(s.notifications())
	for _, want := range []string{"ImageFailed", "FailedEarlier", "Client.InvalidKMSKey.InvalidState", "amiferry adopt worker --retry --cluster staging"} {
		if !strings.Contains(told, want) {
			t.Errorf("%q is not in %s", want, told)
		}
	}

	upgrade(scos10new, okdsim.Joins)
	staging.wantImage("worker", stagingImage)
	prod.wantImage("worker", prodImage)
	boot()
	staging.wantImage("worker", s.wantCopies(stagingRegion, 2)[1].ID)
	prod.wantImage("worker", prodImage) // until its own canary has booted
	prod.launch()
	s.sweep()
	prod.wantImage("worker", s.wantCopies(home, 2)[1].ID)

	staging.launch()
	machines, err := staging.Machines(t.Context())
	programs.Must(t, err)
	if len(staging.Standalone) != 2 || len(machines) != 1 || machines[0].Name != "worker-00001" {
		t.Errorf("after the canaries %v, staging has %+v; want only its first worker", staging.Standalone, machines)
	}
	s.notifications()
	wantSettled(s, staging)

	// The command's own event wakes the stack, through the template's rule.
	s.findable = true
	s.cli(0, "deny", scos10new, "--comment", "pods lose DNS")
	s.settle()
	staging.wantImage("worker", stagingImage)
	prod.wantImage("worker", prodImage)
	if told := fmt.Sprint(s.notifications()); !strings.Contains(told, "ControlGiven") || !strings.Contains(told, "pods lose DNS") {
		t.Errorf("the deny is not in %s", told)
	}
}
