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
	datacenter tinkerbellConfig
	groups     []group
	// children are the configs that it uses, each once.
	children []object
	// missing are those that it names and that do not exist.
	missing []id
	// others are those of its identity and GitOps configs that are known.
	others []object
	// managerRelease is the eksaVersion of its management cluster, if that is known.
	managerRelease string
}

// group is a set of like machines.
type group struct {
	groupSpec
	role    role
	cluster id
	// path is the group's JSON pointer in the Cluster.
	path     string
	count    int
	version  string
	config   tinkerbellConfig
	template tinkerbellConfig
	// url is the osImageURL that covers the group, and holder the object it is on.
	url    string
	holder tinkerbellConfig
	// image is what machines download: url, unless a template says otherwise.
	image       string
	imageHolder id
}

func (o Objects) layouts() []layout { return collect(filter(o.clusters, cluster.bareMetal), o.layout) }

// groups are those of every bare metal cluster.
func (o Objects) groups() []group {
	return gather(o.layouts(), func(l layout) []group { return l.groups })
}

func (o Objects) layout(c cluster) layout {
	l := layout{cluster: c, others: filter(o.others, func(o object) bool { return slices.Contains(c.otherChildren(), o.id()) })}
	if manager, ok := first(o.clusters, func(m cluster) bool { return m.Meta.Name == c.managedBy() }); ok {
		l.managerRelease = manager.Spec.EksaVersion
	}
	l.datacenter = l.follow(o, c.child(kindDatacenter, c.Spec.Datacenter.Name))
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

// follow looks a config up, and lists it among the children or as missing.
func (l *layout) follow(o Objects, want id) tinkerbellConfig {
	found, ok := find(o.configs, want)
	if !ok {
		l.missing = appendNew(l.missing, want)
	} else if !has(l.children, want) {
		l.children = append(l.children, found.object)
	}
	return found
}

func (l *layout) addGroup(o Objects, r role, path string, spec groupSpec) {
	if r != worker { // it has no such fields, so they are reported as not examined
		spec.Name, spec.KubernetesVersion, spec.Autoscaling = "", "", nil
	}
	g := group{groupSpec: spec, role: r, cluster: l.id(), path: path, count: 1, version: cmp.Or(spec.KubernetesVersion, l.Spec.KubernetesVersion)}
	if spec.Count != nil {
		g.count = *spec.Count
	} else if spec.Autoscaling != nil {
		g.count = spec.Autoscaling.Min
	}

	g.config = l.follow(o, l.child(kindMachineConfig, spec.MachineConfig.Name))
	g.holder = l.datacenter
	if g.config.Spec.URL != "" {
		g.holder = g.config
	}
	g.url = g.holder.Spec.URL
	g.image, g.imageHolder = g.url, g.holder.id()
	if name := g.config.Spec.Template.Name; name != "" {
		g.imageHolder = l.child(kindTemplate, name)
		g.template = l.follow(o, g.imageHolder)
		g.image = g.template.workflowURL()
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

// uses names every config that the cluster refers to and that may exist.
func (l layout) uses() []id { return append(collect(l.children, object.id), l.otherChildren()...) }

// other is the cluster's identity or GitOps config of a kind, or else zero.
func (l layout) other(kind string) object {
	o, _ := first(l.others, func(o object) bool { return o.Kind == kind })
	return o
}

// controllerRelease is the version whose webhooks judge the cluster, or "" if the specs do not say.
func (l layout) controllerRelease() string { return cmp.Or(l.managerRelease, l.Spec.EksaVersion) }

func (l layout) predatesAffinity() bool { return older(l.controllerRelease(), "v0.25.0") }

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

func (g group) bottlerocket() bool { return g.config.osFamily() == bottlerocket }
