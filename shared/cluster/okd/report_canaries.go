package okd

import "github.com/amiferry/amiferry/shared/cluster"

func (r *run) runningCanary(m Machine) *cluster.CanaryMachine {
	return &cluster.CanaryMachine{Object: m.Object(), Name: m.Name, Instance: m.InstanceID, Delete: r.s.oc("delete", Machines, m.Name)}
}

// noteCanaries takes the canaries from a fresh look at the cluster.
func (r *run) noteCanaries() {
	r.canaries.Outdate()
	for _, m := range r.s.Machines {
		if m.Canary && !m.Deleting {
			r.canaries[m.Name] = r.runningCanary(m)
		} else if m.Canary {
			r.canaries[m.Name] = nil
		}
	}
}

// noteCreate takes the answer to a canary's creation.
func (r *run) noteCreate(name string, answer error) {
	mayExist, err := cluster.Creation(answer)
	if r.s.Created[name] = err; mayExist {
		r.canaries[name] = r.runningCanary(Machine{Name: name})
	}
}
