package cluster_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// driver is what the contract needs of a platform's stand-in. Releases are numbered from 0.
type driver struct {
	// entry is a cluster's keys in the config, but for its name. %s is that name.
	entry    string
	resource kube.Resource
	// nodes is the resource of which a canary is one, and noNode the reason for an object that gets no node.
	nodes  kube.Resource
	noNode finding.Reason
	// prefix starts an object's name in a command, and may have %s too. marksIn is the ledger's kind that has its marks, if it has none itself.
	prefix, marksIn string
	// source makes the releases' publisher.
	source func(rigtest.World) source
}

type source interface {
	install(name string) site
	// publish offers a release to every cluster. A bad one gives no node.
	publish(release int, bad bool)
	// mend has a bad release give nodes from now on.
	mend(release int)
}

// site is one cluster.
type site interface {
	// add makes an object on release 0, with a node.
	add(name string)
	// put gives an object the image of another, as a person would.
	put(name, like string)
	// release is the one that an object names.
	release(name string) int
	// grow has an object need one more node.
	grow(name string)
	// work lets the cluster's controllers act, and has each object get a node on its present release.
	work()
}

// drivers has a row for each kind of cluster whose images amiferry moves.
var drivers = map[config.Kind]driver{
	config.OKD: {"region: eu-west-1, kubeconfigSecret: %s", okd.MachineSets, okd.Machines, finding.NodeNotJoined, "", "", func(w rigtest.World) source {
		return newCoreOS(w)
	}},
	config.Karpenter: {"kind: karpenter, mode: follow, region: eu-west-1, eksCluster: %s", ks.Classes, ks.Claims, finding.NodesNotJoining, "", "", func(w rigtest.World) source {
		s := &eksImages{World: w, aws: &ks.AWS{EC2: w.EC2, Region: rig.Region}, bad: map[string]bool{}}
		s.publish(0, false)
		return s
	}},
	config.EKS: {entry: "kind: eks, mode: follow, region: eu-west-1, eksCluster: %s", prefix: "nodegroup/", marksIn: "nodegroups", source: newGroupImages},
}

type coreOS struct {
	rigtest.World
	releases []okdsim.Release
	bad      map[string]bool
	sites    []*rig.Cluster
}

func newCoreOS(w rigtest.World) *coreOS {
	s := &coreOS{World: w, bad: map[string]bool{}}
	s.publish(0, false)
	return s
}

func (s *coreOS) publish(n int, bad bool) {
	release, err := okdsim.Publish(s.EC2, okdsim.Stream("10.0."+time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC).Format("20060102")+"-0"))
	rigtest.Must(s.T, err)
	s.releases, s.bad[release.Source(image.X86).ID] = append(s.releases, release), bad
	for _, c := range s.sites {
		rigtest.Must(s.T, c.SetStream(s.T.Context(), release.JSON))
	}
}

func (s *coreOS) mend(n int) { delete(s.bad, s.releases[n].Source(image.X86).ID) }

func (s *coreOS) install(name string) site {
	c, err := s.Install(s.T.Context(), name, okdsim.Options{InfraID: name + "-x7k2p", Stream: s.releases[0].JSON})
	rigtest.Must(s.T, err)
	c.Fate = func(img image.Image) okdsim.Fate {
		return map[bool]okdsim.Fate{true: okdsim.NeverJoins}[s.bad[img.CopiedFrom]]
	}
	s.sites = append(s.sites, c)
	return okdSite{s, c, c.AddInstallerCopy(s.releases[0].Source(image.X86)).ID}
}

type okdSite struct {
	*coreOS
	c         *rig.Cluster
	installed string
}

func (s okdSite) server() *kubesim.Server { return s.c.API }

func (s okdSite) add(name string) {
	rigtest.Must(s.T, s.c.AddSet(s.T.Context(), okdsim.Set{Name: name, AMI: okd.AMI{ID: s.installed}, Replicas: 1}))
}

func (s okdSite) release(name string) int {
	set, err := s.c.Set(s.T.Context(), name)
	rigtest.Must(s.T, err)
	return s.releaseOf(set.AMI().ID)
}

func (s okdSite) releaseOf(id string) int {
	if id == s.installed {
		return 0
	}
	copies := s.EC2.Copies(rig.Region)
	source := copies[slices.IndexFunc(copies, func(c ec2sim.Image) bool { return c.ID == id })].CopiedFrom
	return slices.IndexFunc(s.releases, func(r okdsim.Release) bool { return r.Source(image.X86).ID == source })
}

func (s okdSite) put(name, like string) {
	set, err := s.c.Set(s.T.Context(), like)
	rigtest.Must(s.T, errors.Join(err, s.c.SetAMI(s.T.Context(), name, set.AMI())))
}

func (s okdSite) grow(name string) {
	set, err := s.c.Set(s.T.Context(), name)
	rigtest.Must(s.T, errors.Join(err, s.c.Scale(s.T.Context(), name, set.Spec.Replicas+1)))
}

func (s okdSite) work() { rigtest.Must(s.T, s.Launch(s.T.Context(), s.c)) }

type eksImages struct {
	rigtest.World
	aws     *ks.AWS
	aliases []string
	bad     map[string]bool
}

func (s *eksImages) publish(n int, bad bool) {
	alias := "al2023@v" + time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC).Format("20060102")
	s.aws.Release(alias, "1.34")
	s.aliases, s.bad[alias] = append(s.aliases, alias), bad
}

func (s *eksImages) mend(n int) { delete(s.bad, s.aliases[n]) }

func (s *eksImages) install(name string) site {
	c, err := s.InstallKarpenter(s.T.Context(), name, s.aws)
	rigtest.Must(s.T, err)
	c.Fate = func(img image.Image) ks.Fate {
		return map[bool]ks.Fate{true: ks.NeverRegisters}[s.bad[s.aws.AliasOf(img.ID)]]
	}
	return eksSite{s, c}
}

type eksSite struct {
	*eksImages
	c rig.EKS
}

func (s eksSite) server() *kubesim.Server { return s.c.API }

func (s eksSite) add(name string) {
	rigtest.Must(s.T, s.c.AddClass(s.T.Context(), ks.Class{Name: name, Alias: s.aliases[0]}))
	rigtest.Must(s.T, s.c.AddPool(s.T.Context(), ks.Pool{Name: name, Class: name, Nodes: 1, Budgets: []ks.Budget{{Nodes: "100%"}}}))
}

func (s eksSite) release(name string) int {
	class, err := s.c.Class(s.T.Context(), name)
	rigtest.Must(s.T, err)
	return slices.Index(s.aliases, class.Alias())
}

func (s eksSite) put(name, like string) {
	rigtest.Must(s.T, s.c.SetAlias(s.T.Context(), name, s.aliases[s.release(like)]))
}

func (s eksSite) grow(name string) {
	claims, err := s.c.Claims(s.T.Context())
	rigtest.Must(s.T, err)
	s.c.Scale(name, len(claims)+1)
}

func (s eksSite) work() { rigtest.Must(s.T, s.c.Run(s.T.Context())) }

func TestEveryKindThatMovesImagesHasADriverHere(t *testing.T) {
	for _, traits := range kind.All {
		if _, has := drivers[config.Kind(traits.Name)]; has != traits.Advances() {
			t.Errorf("%s: a driver in the contract is %t, and it moves images is %t", traits.Name, has, traits.Advances())
		}
	}
}
