// Package karpentersim plays Karpenter in an EKS cluster, and the releases and
// recalls of AWS's images in SSM. It works through the API alone, so it runs on
// kubesim and on a real API server with the upstream CRDs alike.
package karpentersim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Karpenter's resources.
var (
	Classes = kube.Resource{Group: "karpenter.k8s.aws", Version: "v1", Plural: "ec2nodeclasses"}
	Pools   = kube.Resource{Group: "karpenter.sh", Version: "v1", Plural: "nodepools"}
	Claims  = kube.Resource{Group: "karpenter.sh", Version: "v1", Plural: "nodeclaims"}
	// NodeObjects are the Nodes of the claims that have registered.
	NodeObjects = kube.Resource{Version: "v1", Plural: "nodes"}
)

// Fate is what becomes of a launch.
type Fate int

// The fates.
const (
	Joins Fate = iota
	// NeverRegisters is an instance that never becomes a node.
	NeverRegisters
	// NeverReady is a node that registers and stays NotReady.
	NeverReady
	// DiesAtLaunch is an instance that EC2 ends at once, as it does when it may not use a volume's key.
	DiesAtLaunch
	// LaunchFails gives no instance, and Karpenter tries for five minutes.
	LaunchFails
	// NoCapacity gives no instance, and its claim goes at once.
	NoCapacity
	// Denied is an image that a policy forbids. A class that has it fails validation, and launches nothing.
	Denied
)

// Cluster is a running simulation. Nothing happens but in Run.
type Cluster struct {
	Name string
	// Account owns the cluster. It is ec2sim.Account unless set before the first Run.
	Account string
	AWS     *AWS
	// Client is an administrator's.
	Client *kube.Client
	// Fate, if set, decides each launch. A node joins JoinTime after it.
	Fate     func(image.Image) Fate
	JoinTime time.Duration
	// InterruptionQueue has Karpenter hear of an instance's end, and remove its claim at once.
	InterruptionQueue bool
	// InSchedule makes the budgets that have a schedule active.
	InSchedule bool
	// NoGenerations plays Karpenter 1.0, whose conditions have no observedGeneration.
	NoGenerations bool
	// NoRegistrationHealth plays Karpenter before 1.4, whose pools have no NodeRegistrationHealthy.
	NoRegistrationHealth bool
	// Nodes counts the nodes that have ever become ready from each image.
	Nodes map[string]int
	// Launches counts the claims that pools have made with each image.
	Launches map[string]int
	// Booted holds the names of the claims that have ever had an instance.
	Booted map[string]bool

	controller *kube.Client
	serial     int
	pools      map[string]*poolState
	launches   map[string]*launch
	cache      map[string]cached
}

// Install starts a cluster with no class and no pool, in the region of aws. A real API server needs the CRDs first.
func Install(ctx context.Context, api *rest.Config, aws *AWS, name string) (*Cluster, error) {
	c := &Cluster{
		Name: name, Account: ec2sim.Account, AWS: aws, Nodes: map[string]int{}, Launches: map[string]int{}, Booted: map[string]bool{},
		pools: map[string]*poolState{}, launches: map[string]*launch{}, cache: map[string]cached{},
	}
	as := func(manager string) (*kube.Client, error) {
		cfg := rest.CopyConfig(api)
		cfg.UserAgent = manager
		return kube.New(cfg)
	}
	var adminErr, controllerErr error
	c.Client, adminErr = as("cluster-admin")
	c.controller, controllerErr = as("karpenter")
	if err := errors.Join(adminErr, controllerErr); err != nil {
		return nil, err
	}
	err := create(ctx, c.Client, kube.Resource{Version: "v1", Plural: "namespaces"}, "Namespace", `{name: kube-system}`, `{}`)
	if apierrors.IsAlreadyExists(err) {
		err = nil
	}
	return c, err
}

// Run is one pass of Karpenter's controllers.
func (c *Cluster) Run(ctx context.Context) error {
	classes, err := c.resolveClasses(ctx)
	if err != nil {
		return err
	}
	return c.runClaims(ctx, classes)
}

func (c *Cluster) now() time.Time { return c.AWS.EC2.Now() }

// object turns YAML, with the verbs of fmt, into a body for the API.
func object(format string, args ...any) json.RawMessage {
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	if err != nil {
		return json.RawMessage(err.Error()) // fails the request that carries it
	}
	return data
}

func asJSON(value any) string {
	data, _ := json.Marshal(value) // plain data
	return string(data)
}

func create(ctx context.Context, client *kube.Client, r kube.Resource, kind, metadata, spec string) error {
	return client.Create(ctx, r, object("apiVersion: %s\nkind: %s\nmetadata: %s\nspec: %s", path.Join(r.Group, r.Version), kind, metadata, spec), nil)
}

// Class describes an EC2NodeClass. It has either an Alias or Terms.
type Class struct {
	Name, Alias         string
	Terms               []Term
	Labels, Annotations map[string]string
}

// AddClass creates an EC2NodeClass.
func (c *Cluster) AddClass(ctx context.Context, class Class) error {
	family := "amiFamily: Custom, "
	if class.Alias != "" {
		family, class.Terms = "", []Term{{Alias: class.Alias}}
	}
	return create(ctx, c.Client, Classes, "EC2NodeClass",
		fmt.Sprintf(`{name: %q, labels: %s, annotations: %s}`, class.Name, asJSON(class.Labels), asJSON(class.Annotations)),
		fmt.Sprintf(`{%samiSelectorTerms: %s, role: node, subnetSelectorTerms: %s, securityGroupSelectorTerms: %[3]s}`,
			family, asJSON(class.Terms), fmt.Sprintf(`[{tags: {karpenter.sh/discovery: %q}}]`, c.Name)))
}

// SetAlias edits a class's alias as a person, or a tool that undoes a patch, would.
func (c *Cluster) SetAlias(ctx context.Context, name, alias string) error {
	return c.Client.Patch(ctx, Classes, name, object(`spec: {amiSelectorTerms: [{alias: %q}]}`, alias))
}

// AddClaim creates a NodeClaim that has no pool.
func (c *Cluster) AddClaim(ctx context.Context, name, class string, v Variant) error {
	return create(ctx, c.Client, Claims, "NodeClaim", fmt.Sprintf(`{name: %q}`, name),
		fmt.Sprintf(`{nodeClassRef: %s, requirements: %s}`, Pool{Class: class}.classRef(), asJSON(v.requirements())))
}

// Budget is one of a pool's disruption budgets.
type Budget struct {
	Nodes    string   `json:"nodes"`
	Reasons  []string `json:"reasons,omitempty"`
	Schedule string   `json:"schedule,omitempty"`
	Duration string   `json:"duration,omitempty"`
}

// Pool describes a NodePool, and the workload that it serves.
type Pool struct {
	Name, Class string
	// Variant is the kind of instance that it launches. The default is X86.
	Variant Variant
	Nodes   int
	Budgets []Budget // default 10%
	// AutoMode makes its class one of EKS Auto Mode's, which this controller leaves alone.
	AutoMode bool
}

func (p Pool) classRef() string {
	if p.AutoMode {
		return fmt.Sprintf(`{group: eks.amazonaws.com, kind: NodeClass, name: %q}`, p.Class)
	}
	return fmt.Sprintf(`{group: karpenter.k8s.aws, kind: EC2NodeClass, name: %q}`, p.Class)
}

// AddPool creates a NodePool.
func (c *Cluster) AddPool(ctx context.Context, p Pool) error {
	p.Variant = cmp.Or(p.Variant, X86)
	if p.Budgets == nil {
		p.Budgets = []Budget{{Nodes: "10%"}}
	}
	c.pools[p.Name] = &poolState{Pool: p}
	return create(ctx, c.Client, Pools, "NodePool", fmt.Sprintf(`{name: %q}`, p.Name), fmt.Sprintf(
		`{template: {spec: {nodeClassRef: %s, requirements: %s}}, disruption: {consolidateAfter: 0s, budgets: %s}}`,
		p.classRef(), asJSON(p.Variant.requirements()), asJSON(p.Budgets)))
}

// Scale sets how many nodes a pool's workload needs.
func (c *Cluster) Scale(pool string, nodes int) { c.pools[pool].Nodes = nodes }
