package upgrade_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// The OKD clusters are going from one image to the other.
const firstOS, nextOS = "scos-9.0.20250510-0-x86_64", "scos-10.0.20251103-0-x86_64"

// midway is today's handlers over an upgrade.Midway. It implements upgrade.Fleet.
type midway struct {
	hub
	left   upgrade.Midway
	okd    map[string]*rig.Cluster
	shop   rig.EKS
	apis   map[string]*kubesim.Server
	rights map[string]*rbac
}

func restoreMidway(t *testing.T, left upgrade.Midway) *midway {
	m := &midway{
		hub: hub{ft.New(t, "%s", left.Config)}, left: left,
		okd: map[string]*rig.Cluster{}, apis: map[string]*kubesim.Server{}, rights: map[string]*rbac{},
	}
	m.Clock.Advance(left.At.Sub(m.Clock.Now()))
	left.RestoreAWS(m.EC2)
	m.restoreLedger(left.Ledger)
	for _, c := range m.Config.Clusters {
		saved := left.Clusters[c.Name]
		var err error
		if saved.Kubernetes != "" {
			m.shop, err = m.InstallKarpenter(t.Context(), c.Name, &karpentersim.AWS{EC2: m.EC2, Region: ft.Home})
			ft.Must(t, err)
			m.shop.API.SetVersion(saved.Kubernetes)
			m.restoreCluster(c.Name, m.shop.API)
			ft.Must(t, m.shop.Resume(t.Context(), upgrade.Pools...))
			continue
		}
		m.okd[c.Name], err = m.Install(t.Context(), c.Name, okdsim.Options{InfraID: upgrade.InfraID(c.Name), Account: c.Account, Stream: saved.Stream})
		ft.Must(t, err)
		m.restoreCluster(c.Name, m.okd[c.Name].API)
		ft.Must(t, m.okd[c.Name].Resume(t.Context()))
	}
	return m
}

func (m *midway) restoreCluster(name string, api *kubesim.Server) {
	saved := m.left.Clusters[name]
	for _, resource := range saved.Resources() {
		for _, object := range saved.Objects[resource.Plural] {
			// An API server leaves the kind out of the items of its own types.
			if kind, own := map[string]string{"nodes": "Node", "namespaces": "Namespace"}[resource.Plural]; own {
				object = fmt.Appendf(nil, `{"apiVersion": "v1", "kind": %q, %s`, kind, object[1:])
			}
			ft.Must(m.T, api.Restore(resource, object))
		}
	}
	m.apis[name], m.rights[name] = api, &rbac{granted: rightsIn(m.T, saved.RBAC)}
	api.Before = m.rights[name].authorize
}

// Sweep takes as little time as in make upgrade, where the clock is the real one.
func (m *midway) Sweep() { m.Pass(time.Second) }

func (m *midway) Connect() {
	for _, c := range m.Config.Clusters {
		m.rights[c.Name].granted = rightsFor(m.T, c)
	}
}

func (m *midway) RunControllers() {
	for _, c := range m.okd {
		_, err := c.RunMachineAPI(m.T.Context())
		ft.Must(m.T, err)
	}
	ft.Must(m.T, m.shop.Run(m.T.Context()))
}

func (m *midway) BreakProd() {
	images := m.EC2.Images(ft.Upstream)
	first := images[slices.IndexFunc(images, func(img ec2sim.Image) bool { return img.Name == firstOS })]
	ft.Must(m.T, m.okd["prod"].AddSet(m.T.Context(), okdsim.Set{Name: "late", AMI: okd.AMI{ID: first.ID}}))
}

func (m *midway) Recommend(alias string) {
	m.Clock.Advance(time.Second)
	m.shop.AWS.Release(alias, m.left.Clusters["shop"].Kubernetes)
}

func (m *midway) Take() upgrade.Effects {
	var writes []string
	for name, api := range m.apis {
		for _, write := range m.rights[name].takeWrites(api) {
			writes = append(writes, name+": "+write)
		}
	}
	return m.take(writes)
}

func (m *midway) sweepFor(d time.Duration, between func()) upgrade.Effects {
	for range d / ft.Interval {
		m.Pass(ft.Interval)
		between()
	}
	return m.Take()
}

// images gives the name of each first set's image, and each class's alias.
func (m *midway) images() map[string]string {
	names := map[string]string{}
	for name, c := range m.okd {
		set, err := c.Set(m.T.Context(), name)
		ft.Must(m.T, err)
		img, _ := m.EC2.Lookup(c.Account, image.Ref{Region: ft.Home, ID: set.AMI().ID})
		names[name] = img.Name
	}
	for _, pool := range upgrade.Pools {
		class, err := m.shop.Class(m.T.Context(), pool.Class)
		ft.Must(m.T, err)
		names[pool.Class] = class.Alias()
	}
	return names
}
