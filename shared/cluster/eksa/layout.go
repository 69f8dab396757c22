package eksa

import (
	"cmp"
	"fmt"
	"slices"
)

type role int

const (
	controlPlane role = iota
	etcd
	worker
)

// layout is a cluster with its references followed.
type layout struct {
	cluster
	datacenter datacenter
	groups     []group
	// children are the configs that it uses, each once.
	children []object
	// missing are those that it names and that do not exist.
	missing []id
}

// group is a set of like machines.
type group struct {
	groupSpec
	role    role
	cluster id
	// path is the group's JSON pointer in the Cluster.
	path    string
	count   int
	version string
	config  machineConfig
	// url is the osImageURL that covers the group, and holder the object it is on.
	url    string
	holder object
	// image is what machines download: url, unless a template says otherwise.
	image       string
	imageHolder id
}

func (o Objects) layouts() []layout {
	var all []layout
	for _, c := range o.clusters {
		if c.bareMetal() {
			all = append(all, o.layout(c))
		}
	}
	return all
}

func (o Objects) layout(c cluster) layout {
	l := layout{cluster: c}
	want := c.child(kindDatacenter, c.Spec.Datacenter.Name)
	l.datacenter, _ = find(o.datacenters, want)
	l.refer(want, l.datacenter.object)
	l.addGroup(o, controlPlane, "/spec/controlPlaneConfiguration", c.Spec.ControlPlane)
	if c.Spec.Etcd != nil {
		l.addGroup(o, etcd, "/spec/externalEtcdConfiguration", *c.Spec.Etcd)
	}
	for i, spec := range c.Spec.Workers {
		spec.Name = workerName(i, spec)
		l.addGroup(o, worker, fmt.Sprintf("/spec/workerNodeGroupConfigurations/%d", i), spec)
	}
	return l
}

// workerName applies EKS Anywhere's default.
func workerName(index int, spec groupSpec) string {
	return cmp.Or(spec.Name, fmt.Sprintf("md-%d", index))
}

func (l *layout) refer(want id, found object) {
	if found.id() != want {
		l.missing = appendNew(l.missing, want)
	} else if _, seen := find(l.children, want); !seen {
		l.children = append(l.children, found)
	}
}

func (l *layout) addGroup(o Objects, r role, path string, spec groupSpec) {
	g := group{groupSpec: spec, role: r, cluster: l.id(), path: path, count: 1, version: cmp.Or(spec.KubernetesVersion, l.Spec.KubernetesVersion)}
	if spec.Count != nil {
		g.count = *spec.Count
	} else if spec.Autoscaling != nil {
		g.count = spec.Autoscaling.Min
	}

	want := l.child(kindMachineConfig, spec.MachineConfig.Name)
	g.config, _ = find(o.machineConfigs, want)
	l.refer(want, g.config.object)
	g.url, g.holder = l.datacenter.Spec.URL, l.datacenter.object
	if g.config.Spec.URL != "" {
		g.url, g.holder = g.config.Spec.URL, g.config.object
	}
	g.image, g.imageHolder = g.url, g.holder.id()

	if name := g.config.Spec.Template.Name; name != "" {
		want := l.child(kindTemplate, name)
		t, _ := find(o.templates, want)
		l.refer(want, t.object)
		g.image, g.imageHolder = t.url(), want
	}
	l.groups = append(l.groups, g)
}

// objects are the Cluster and its configs.
func (l layout) objects() []object { return append([]object{l.object}, l.children...) }

// counterpart finds the group that has the same place as g.
func (l layout) counterpart(g group) (group, bool) {
	return first(l.groups, func(other group) bool { return other.role == g.role && other.Name == g.Name })
}

// missingConfig returns a missing object that the cluster cannot be judged without. A template is not one.
func (l layout) missingConfig() (id, bool) {
	return first(l.missing, func(m id) bool { return m.kind != kindTemplate })
}

// selectorsOf lists the distinct selectors of groups, or of edits to them.
func selectorsOf[G interface{ selectors() []selector }](groups []G) []selector {
	var all []selector
	for _, g := range groups {
		all = append(all, g.selectors()...)
	}
	return distinct(all)
}

func (g group) selectors() []selector { return g.config.selectors() }

func (l layout) singleNode() bool { return len(l.groups) == 1 && l.groups[0].count == 1 }

// label is the group's name in a table.
func (g group) label() string {
	return [...]string{controlPlane: "control plane", etcd: "etcd", worker: g.Name}[g.role]
}

// String is the group's name in a sentence.
func (g group) String() string {
	return [...]string{controlPlane: "the control plane", etcd: "etcd", worker: "worker group " + g.Name}[g.role]
}

// machinesName is the name of the group's Cluster API object.
func (g group) machinesName() string {
	return g.cluster.name + [...]string{controlPlane: "", etcd: "-etcd", worker: "-" + g.Name}[g.role]
}

func (g group) inPlace() bool { return g.Strategy != nil && g.Strategy.Type == inPlace }

// surge is how many spares a roll of the group takes.
func (g group) surge() int {
	if s := g.Strategy; s != nil && s.Type == rollingUpdate && s.Rolling != nil {
		return max(s.Rolling.MaxSurge, 0)
	}
	return 1
}

// mayDropSurge reports whether maxSurge 0 is legal for the group. Cluster API
// takes a control plane machine away first only if two others keep the quorum.
func (g group) mayDropSurge() bool {
	return !g.inPlace() && (g.role == worker || g.role == controlPlane && g.count >= 3)
}

func (g group) selects(s selector) bool { return slices.ContainsFunc(g.config.selectors(), s.equal) }
