package okd

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// authority says which API acts on a set or a Machine. An object of the same name in the other API is its twin, and only mirrors it.
type authority uint8

const (
	machineAPI authority = iota
	clusterAPI
	migrating
)

// authorityOf reads a Machine API object's authoritativeAPI. The spec is only a wish, which may wait for
// a repair, but the status of a new object is about to follow it.
func authorityOf(spec, status string) authority {
	switch cmp.Or(status, spec) {
	case "", "MachineAPI":
		return machineAPI
	case "ClusterAPI":
		return clusterAPI
	}
	return migrating
}

// readAuthorities gives the authority that each Machine API set states just now.
func readAuthorities(ctx context.Context, c *kube.Client) (map[string]authority, error) {
	byName := map[string]authority{}
	err := kube.Each(ctx, c, MachineSets, func(o machineSetObject) { byName[o.Metadata.Name] = authorityOf(o.Spec.Authority, o.Status.Authority) })
	return byName, err
}

// joinSets makes one set of each pair of twins, from the one that has authority. It maps
// each paired Cluster API set's UID to that of the pair, which is the Machine API's, so that a
// migration loses no verdict or Machine.
func (s *Snapshot) joinSets(found clusterAPIObjects) (pairUIDs map[string]string) {
	pairUIDs = map[string]string{}
	namesakes := indexNamesakes(found.sets, s.Sets, func(o clusterAPISet) string { return o.Metadata.Name }, func(set MachineSet) string { return set.Name })
	for _, o := range found.sets {
		meta := o.Metadata
		switch i, shared := namesakes[meta.Name]; {
		case !shared:
			s.Sets = append(s.Sets, o.narrow(found, s.InfraID, nil))
		case s.Sets[i].StatesAuthority:
			twin := s.Sets[i]
			pairUIDs[meta.UID] = twin.UID
			switch twin.Authority {
			case clusterAPI:
				s.Sets[i] = o.narrow(found, s.InfraID, &twin)
			case migrating:
				// The twins are not kept in step meanwhile, and either may end with the authority.
				if id := o.narrow(found, s.InfraID, &twin).Spec.AMI.ID; id != twin.Spec.AMI.ID {
					s.Sets[i].TwinImage = id
				}
			}
		case o.Spec.Cluster == s.InfraID && !meta.paused() && !rollout.Ignored(meta.Annotations):
			s.ClusterAPI.Clashes = append(s.ClusterAPI.Clashes, meta.Name)
		}
	}
	for i := range s.Sets {
		switch set := &s.Sets[i]; {
		case set.Authority == migrating:
			set.suspend(set.Name + " is migrating between the Machine API and Cluster API.")
		case s.unread(*set):
			set.Skip = "Cluster API has authority over " + set.Name + ", and could not be read."
		case set.Authority == clusterAPI && set.Template == "":
			set.suspend("Cluster API has authority over " + set.Name + ", and has no such set yet.")
		}
	}
	return pairUIDs
}

// joinMachines does the same for Machines, whose authority need not be their set's.
func (s *Snapshot) joinMachines(found clusterAPIObjects, pairUIDs map[string]string) {
	if s.ClusterAPI.Err != nil {
		for i := range s.Machines {
			s.Machines[i].Suspended = s.Machines[i].Authority != machineAPI // even a frozen one may have a twin
		}
		return
	}
	twins := indexNamesakes(found.machines, s.Machines, func(o clusterAPIMachine) string { return o.Metadata.Name }, func(m Machine) string { return m.Name })
	s.Machines = slices.Grow(s.Machines, len(found.machines)-len(twins))
	for _, o := range found.machines {
		m := o.narrow(found)
		m.SetUID = cmp.Or(pairUIDs[m.SetUID], m.SetUID)
		switch i, paired := twins[m.Name]; {
		case o.Spec.Cluster != s.InfraID: // its node and its account are another cluster's
		case !paired:
			s.Machines = append(s.Machines, m)
		case s.Machines[i].Authority == clusterAPI:
			s.Machines[i] = m
		}
	}
}

// indexNamesakes gives, by name, the index among the Machine API's objects of those whose name Cluster API has too.
func indexNamesakes[A, B any](objects []A, among []B, nameA func(A) string, nameB func(B) string) map[string]int {
	names, indexes := map[string]bool{}, map[string]int{}
	for _, o := range objects {
		names[nameA(o)] = true
	}
	for i, o := range among {
		if names[nameB(o)] {
			indexes[nameB(o)] = i
		}
	}
	return indexes
}
