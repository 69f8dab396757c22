package okd

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
)

func (r *run) runningCanary(m Machine) *cluster.CanaryMachine {
	return &cluster.CanaryMachine{Object: m.Object(), Name: m.Name, Instance: m.InstanceID, Delete: r.s.oc("delete", Machines, m.Name)}
}

// noteCanaries takes the canaries from a fresh look at the cluster.
func (r *run) noteCanaries() {
	for name := range r.canaries {
		r.canaries[name] = nil
	}
	for _, m := range r.s.Machines {
		if m.Canary && !m.Deleting {
			r.canaries[m.Name] = r.runningCanary(m)
		} else if m.Canary {
			r.canaries[m.Name] = nil
		}
	}
}

// noteCreate takes the answer to a canary's creation. A call that got none may have landed.
func (r *run) noteCreate(name string, err error) {
	if apierrors.IsAlreadyExists(err) {
		err = nil // another run made it
	}
	r.s.Created[name] = err
	if err == nil || finding.Is(err, finding.ClusterUnreachable) {
		r.canaries[name] = r.runningCanary(Machine{Name: name})
	}
}

func (r *run) leftRunning() *cluster.Canaries {
	return cluster.LeftRunning(r.s.InfraID, r.s.Region, r.canaries)
}
