package inventory_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
)

const (
	home, far = "eu-west-1", "us-east-1"
	member    = "444455556666"
	stranger  = "999999999999"
	scos      = "scos-10.0.20251103-0-x86_64"
)

var now = time.Date(2026, 9, 1, 9, 0, 0, 0, time.UTC)

func ago(days int) time.Time { return now.AddDate(0, 0, -days) }

type world struct{ *ec2sim.Sim }

func newWorld() world { return world{ec2sim.New(sim.NewClock(now))} }

func (w world) place(account, region string) inventory.Place {
	hub := cloud.New(w.Config(ec2sim.Account, home))
	a := cloud.Account{Client: hub, Member: account, Hub: cloud.Hub{Client: hub, ID: ec2sim.Account}}
	if account != "" {
		a.Client = cloud.New(w.Config(account, home))
	}
	return inventory.Place{Account: a, Region: region}
}

// add registers an image that was made some days ago.
func (w world) add(region, name string, days int, edits ...func(*ec2sim.Image)) image.Image {
	img := ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: region}, Name: name, Created: ago(days)}}
	for _, edit := range edits {
		edit(&img)
	}
	return w.AddImage(img)
}

func public(img *ec2sim.Image) { img.Owner, img.Public = stranger, true }

func private(img *ec2sim.Image) { img.Owner = stranger }

func verified(img *ec2sim.Image) { img.Verified = true }

func copyOf(source image.Image) func(*ec2sim.Image) {
	return func(img *ec2sim.Image) { img.CopiedFrom, img.CopiedFromRegion = source.ID, source.Region }
}

func ourCopyOf(source image.Image) func(*ec2sim.Image) {
	return func(img *ec2sim.Image) {
		copyOf(source)(img)
		img.Tags = image.Lineage{Source: source.Ref, SourceCreated: source.Created}.AsTags()
	}
}

func installersCopyOf(source image.Ref) func(*ec2sim.Image) {
	return func(img *ec2sim.Image) {
		img.Tags = map[string]string{"sourceAMI": source.ID, "sourceRegion": source.Region}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEachPlatformIsFoundByItsTags(t *testing.T) {
	type tags = map[string]string
	type found struct {
		Cluster  string
		Platform inventory.Platform
		Group    string
		Role     inventory.Role
	}
	seeded := func(p inventory.Platform, cluster, group string, controlPlane bool) tags {
		return nodesim.Group{Platform: p, Cluster: cluster, Name: group, ControlPlane: controlPlane}.TagsOf(0)
	}
	okd := func(name string) tags { return tags{"kubernetes.io/cluster/prod-x7k2p": "owned", "Name": name} }
	for name, tc := range map[string]struct {
		tags tags
		want []found
	}{
		"a MachineSet":              {okd("prod-x7k2p-worker-eu-west-1a-9fz2k"), []found{{"prod-x7k2p", inventory.OKD, "prod-x7k2p-worker-eu-west-1a", inventory.Worker}}},
		"a set with its own name":   {okd("gpu-master-class-9fz2k"), []found{{"prod-x7k2p", inventory.OKD, "gpu-master-class", inventory.Worker}}},
		"OKD's control plane":       {okd("prod-x7k2p-master-0"), []found{{"prod-x7k2p", inventory.OKD, "prod-x7k2p-master", inventory.ControlPlane}}},
		"a replaced master":         {okd("prod-x7k2p-master-b4nqz-2"), []found{{"prod-x7k2p", inventory.OKD, "prod-x7k2p-master", inventory.ControlPlane}}},
		"OKD's canary":              {okd("amiferry-canary-0123456789abcdef"), []found{{"prod-x7k2p", inventory.OKD, "amiferry-canary", inventory.Canary}}},
		"a managed node group":      {seeded(inventory.NodeGroup, "shop", "system", false), []found{{"shop", inventory.NodeGroup, "system", inventory.Worker}}},
		"Auto Mode":                 {seeded(inventory.AutoMode, "shop", "general", false), []found{{"shop", inventory.AutoMode, "general", inventory.Worker}}},
		"a NodePool":                {seeded(inventory.Karpenter, "shop", "spot", false), []found{{"shop", inventory.Karpenter, "spot", inventory.Worker}}},
		"a claim with no pool":      {seeded(inventory.Karpenter, "shop", "", false), []found{{"shop", inventory.Karpenter, "", inventory.Canary}}},
		"kops":                      {seeded(inventory.Kops, "k.example.com", "nodes", false), []found{{"k.example.com", inventory.Kops, "nodes", inventory.Worker}}},
		"kops's control plane":      {seeded(inventory.Kops, "k.example.com", "cp", true), []found{{"k.example.com", inventory.Kops, "cp", inventory.ControlPlane}}},
		"a MachineDeployment":       {seeded(inventory.ClusterAPI, "lab", "lab-md-0", false), []found{{"lab", inventory.ClusterAPI, "lab-md-0", inventory.Worker}}},
		"a KubeadmControlPlane":     {seeded(inventory.ClusterAPI, "lab", "lab-control-plane", true), []found{{"lab", inventory.ClusterAPI, "lab-control-plane", inventory.ControlPlane}}},
		"a self-managed group":      {seeded(inventory.SelfManaged, "old-x7k2p", "asg", false), []found{{"old-x7k2p", inventory.SelfManaged, "asg", inventory.Worker}}},
		"only EKS's own tag":        {tags{"aws:eks:cluster-name": "shop"}, []found{{"shop", inventory.SelfManaged, "", inventory.Worker}}},
		"a name like OKD's":         {tags{"kubernetes.io/cluster/k8s-stage": "owned", "Name": "k8s-stage-node1"}, []found{{"k8s-stage", inventory.SelfManaged, "", inventory.Worker}}},
		"owned by one, and shared":  {tags{"kubernetes.io/cluster/a": "shared", "kubernetes.io/cluster/b": "owned"}, []found{{"b", inventory.SelfManaged, "", inventory.Worker}}},
		"kops's bastion":            {tags{"KubernetesCluster": "k", "kops.k8s.io/instancegroup": "bastions", "k8s.io/role/bastion": "1"}, nil},
		"Cluster API's bastion":     {tags{"sigs.k8s.io/cluster-api-provider-aws/cluster/lab": "owned", "sigs.k8s.io/cluster-api-provider-aws/role": "bastion"}, nil},
		"an instance of no cluster": {tags{"Name": "database"}, nil},
		"OKD through Cluster API": {
			tags{"kubernetes.io/cluster/prod-x7k2p": "owned", "sigs.k8s.io/cluster-api-provider-aws/cluster/prod-x7k2p": "owned", "MachineName": "openshift-cluster-api/infra-9fz2k"},
			[]found{{"prod-x7k2p", inventory.OKD, "infra", inventory.Worker}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.AddInstance(ec2sim.Instance{Region: home, Tags: tc.tags})
			w.AddInstance(ec2sim.Instance{Region: home, Tags: tc.tags, State: "stopped"})
			whole, narrow := w.place("", home), w.place("", home)
			narrow.Tag = inventory.ClusterOf(tc.tags)
			for _, p := range []inventory.Place{whole, narrow} {
				var got []found
				for _, n := range (inventory.Reader{}).Read(t.Context(), p).Nodes {
					got = append(got, found{n.Cluster, n.Platform, n.Group, n.Role})
				}
				equal(t, "nodes with the tag "+p.Tag, got, tc.want)
			}
		})
	}
}

func TestACopyIsAsOldAsItsSource(t *testing.T) {
	const unknown = -1
	type dated struct {
		Days    int
		Release string
		Unread  int
	}
	for name, tc := range map[string]struct {
		boot    func(w world, source image.Image) image.Image
		account string
		want    dated
	}{
		"an original":     {want: dated{20, "20260812", 0}, boot: func(w world, _ image.Image) image.Image { return w.add(home, "golden-20260812", 20) }},
		"amiferry's copy": {want: dated{300, "10.0.20251103-0", 0}, boot: func(w world, s image.Image) image.Image { return w.add(home, scos, 2, ourCopyOf(s)) }},
		"anyone's copy":   {want: dated{300, "10.0.20251103-0", 0}, boot: func(w world, s image.Image) image.Image { return w.add(home, "mine", 2, copyOf(s)) }},
		"the installer's copy, with no record in EC2": {want: dated{300, "10.0.20251103-0", 0}, boot: func(w world, s image.Image) image.Image {
			return w.add(home, "okd-4.19-x7k2p-master", 2, installersCopyOf(s.Ref))
		}},
		"a chain of copies": {want: dated{300, "10.0.20251103-0", 0}, boot: func(w world, s image.Image) image.Image {
			return w.add(home, "third", 1, ourCopyOf(w.add("us-west-2", "second", 5, copyOf(w.add(home, "first", 9, copyOf(s))))))
		}},
		"tags that EC2's record contradicts": {want: dated{300, "10.0.20251103-0", 0}, boot: func(w world, s image.Image) image.Image {
			return w.add(home, "mine", 1, ourCopyOf(w.add(far, "young", 3)), copyOf(s))
		}},
		"built from an instance": {want: dated{7, "", 0}, boot: func(w world, s image.Image) image.Image {
			return w.add(home, "packer", 7, copyOf(s), func(img *ec2sim.Image) { img.BuiltFrom = "i-0123456789abcdef0" })
		}},
		"a copy of one that was built": {want: dated{7, "", 0}, boot: func(w world, s image.Image) image.Image {
			return w.add(home, "packer", 1, copyOf(w.add(far, "packer", 7, copyOf(s), func(img *ec2sim.Image) { img.BuiltFrom = "i-0123456789abcdef0" })))
		}},
		"gone": {want: dated{unknown, "", 0}, boot: func(w world, _ image.Image) image.Image {
			img := w.add(home, scos, 2)
			w.Deregister(img.Ref)
			return img
		}},
		"our own, disabled": {want: dated{20, "", 0}, boot: func(w world, _ image.Image) image.Image {
			img := w.add(home, "golden", 20)
			w.Disable(img.Ref)
			return img
		}},
		"another account's, disabled": {want: dated{unknown, "", 0}, boot: func(w world, _ image.Image) image.Image {
			img := w.add(home, scos, 20, public)
			w.Disable(img.Ref)
			return img
		}},
		"a copy whose source has gone": {want: dated{unknown, "10.0.20251103-0", 0}, boot: func(w world, s image.Image) image.Image {
			w.Deregister(s.Ref)
			return w.add(home, scos, 2, copyOf(s))
		}},
		"amiferry's copy of a source that has gone": {want: dated{300, "10.0.20251103-0", 0}, boot: func(w world, s image.Image) image.Image {
			w.Deregister(s.Ref)
			return w.add(home, scos, 2, ourCopyOf(s))
		}},
		"a source in a region that refuses": {want: dated{unknown, "", 1}, boot: func(w world, s image.Image) image.Image {
			w.Fail("", far, -1, ec2sim.ErrDenied)
			return w.add(home, "mine", 2, copyOf(s))
		}},
		"images that may not be read": {want: dated{unknown, "", 1}, boot: func(w world, _ image.Image) image.Image {
			w.Fail("DescribeImages", home, -1, ec2sim.ErrDenied)
			return w.add(home, scos, 2)
		}},
		"AWS's copy of its private build": {want: dated{49, "v20260714", 0}, boot: func(w world, _ image.Image) image.Image {
			return w.add(home, "amazon-eks-node-al2023-x86_64-standard-1.33-v20260714", 49, public, verified, copyOf(w.add(far, "build", 50, private)))
		}},
		"AWS's late copy to a new region": {want: dated{384, "v20250813", 0}, boot: func(w world, _ image.Image) image.Image {
			return w.add(home, "amazon-eks-node-al2023-x86_64-standard-1.33-v20250813", 3, public, verified, copyOf(w.add(far, "build", 383, private)))
		}},
		"AWS's copy of a source in a region that refuses": {want: dated{unknown, "", 1}, boot: func(w world, s image.Image) image.Image {
			w.Fail("", far, -1, ec2sim.ErrDenied)
			return w.add(home, "appliance", 3, public, verified, copyOf(s))
		}},
		"the same, with a date in its name": {want: dated{49, "20260714", 0}, boot: func(w world, s image.Image) image.Image {
			w.Fail("", far, -1, ec2sim.ErrDenied)
			return w.add(home, "appliance-20260714", 3, public, verified, copyOf(s))
		}},
		"a verified provider's copy with no date in its name": {want: dated{unknown, "", 0}, boot: func(w world, _ image.Image) image.Image {
			return w.add(home, "appliance", 3, public, verified, copyOf(w.add(far, "build", 900, private)))
		}},
		"a stranger's copy of its private build": {want: dated{unknown, "", 0}, boot: func(w world, _ image.Image) image.Image {
			return w.add(home, "vendor", 49, public, copyOf(w.add(far, "build", 50, private)))
		}},
		"the hub's copy, shared with a member": {account: member, want: dated{300, "10.0.20251103-0", 0}, boot: func(w world, s image.Image) image.Image {
			w.Deregister(s.Ref)
			return w.add(home, scos, 2, ourCopyOf(s), func(img *ec2sim.Image) { img.SharedWith = []string{member} })
		}},
		"tags in a circle": {want: dated{unknown, "", 0}, boot: func(w world, _ image.Image) image.Image {
			a := w.add(home, "a", 1)
			b := w.add(home, "b", 1, installersCopyOf(a.Ref))
			w.EditImage(a.Ref, installersCopyOf(b.Ref))
			return a
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			boot := tc.boot(w, w.add(far, scos, 300, public))
			nodesim.Add(w.Sim, nodesim.Group{Account: tc.account, Region: home, Cluster: "c", Name: "g", Image: boot.ID})
			found := inventory.Reader{}.Read(t.Context(), w.place(tc.account, home))
			img := found.Nodes[0].Image
			days, known := img.Days(now)
			if !known {
				days = unknown
			}
			equal(t, "image", dated{days, img.Release, len(found.Unread)}, tc.want)
			equal(t, "says why it has no date", img.Undated != "", !known)
			equal(t, "over the longest limit", img.OlderThan(1000*24*time.Hour, now), !known)
		})
	}
}

func TestTheNewestReleaseIsOfTheSameSeriesAndPublisher(t *testing.T) {
	const eks, bottlerocket = "amazon-eks-node-al2023-x86_64-standard-", "bottlerocket-aws-k8s-1.33-"
	w := newWorld()
	for i, name := range []string{
		eks + "1.33-v20260601", bottlerocket + "x86_64-v1.9.0-431fe75a", "scos-9.0.20250510-0-x86_64", "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20230919", "plain",
	} {
		nodesim.Add(w.Sim, nodesim.Group{Region: home, Cluster: "c", Name: fmt.Sprint(i), Image: nodesim.Publish(w.Sim, home, name, ago(90))})
	}
	for _, name := range []string{
		eks + "1.33-v20260714", eks + "1.34-v20260801", bottlerocket + "x86_64-v1.10.0-0a1b2c3d", bottlerocket + "nvidia-x86_64-v1.11.0-0a1b2c3d", "scos-9.0.20250827-0-x86_64", scos,
	} {
		nodesim.Publish(w.Sim, home, name, ago(5))
	}
	w.add(home, eks+"1.33-v20260830", 1, public)
	var got [][2]string
	for _, n := range (inventory.Reader{Newest: true}).Read(t.Context(), w.place("", home)).Nodes {
		got = append(got, [2]string{n.Image.Release, n.Image.Newest})
	}
	equal(t, "releases", got, [][2]string{{"v20260601", "v20260714"}, {"v1.9.0", "v1.10.0"}, {"9.0.20250510-0", "9.0.20250827-0"}, {"20230919", "20230919"}, {"", ""}})
}

// hanging never answers in one region.
type hanging struct {
	region string
	next   http.Handler
}

func (h hanging) Do(r *http.Request) (*http.Response, error) {
	if _, region, _ := ec2sim.Scope(r); region == h.region {
		<-r.Context().Done()
	}
	return sim.Transport{Handler: h.next}.RoundTrip(r)
}

func TestAPlaceThatRefusesOrHangsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld()
		w.PageSize = 2
		for _, region := range []string{far, "us-east-2", "us-west-2", home} {
			nodesim.Add(w.Sim, nodesim.Group{Region: region, Cluster: region, Name: "g", Count: 3, Image: w.add(region, "golden", 1).ID})
		}
		w.Fail("", "us-east-2", -1, ec2sim.ErrRegionDisabled)
		var pages int
		w.Around = func(c ec2sim.Call, run func() error) error {
			if c.Region == "us-west-2" {
				if pages++; pages > 1 {
					return ec2sim.ErrDenied
				}
			}
			return run()
		}
		settings := w.Config(ec2sim.Account, home)
		settings.HTTPClient = hanging{far, w.Sim}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		silent := inventory.Place{Account: cloud.Account{Client: cloud.New(settings)}, Region: far}
		found := inventory.Reader{}.Read(ctx, silent, w.place("", "us-east-2"), w.place("", "us-west-2"), w.place("", home))

		reasons := map[string]finding.Reason{}
		for _, u := range found.Unread {
			reasons[u.Region] = finding.FromError("", u.Err).Reason
		}
		equal(t, "unread", reasons, map[string]finding.Reason{far: finding.AWSUnavailable, "us-east-2": finding.RegionDisabled, "us-west-2": finding.AWSAccessDenied})
		equal(t, "nodes", len(found.Nodes), 3)
		equal(t, "their region", found.Nodes[0].Region, home)
	})
}

func TestCallsGrowWithPagesAndDistinctImages(t *testing.T) {
	w := newWorld()
	w.PageSize = 200
	for i := range 200 {
		source := w.add(far, fmt.Sprintf("scos-10.0.2025%04d-0-x86_64", i), 300, public)
		nodesim.Add(w.Sim, nodesim.Group{Region: home, Cluster: "c", Name: "g", Count: 5, Image: w.add(home, "copy", 1, copyOf(source)).ID})
	}
	found := inventory.Reader{Newest: true}.Read(t.Context(), w.place("", home))
	calls := w.TakeCalls()
	equal(t, "nodes", len(found.Nodes), 1000)
	equal(t, "listings, looks at copies, and looks at sources with one search",
		[]int{calls.Count("DescribeInstances", ""), calls.Count("DescribeImages", home), calls.Count("DescribeImages", far), len(calls)}, []int{5, 2, 3, 10})
}

func TestNodesTakeTheNamesOfTheirEntries(t *testing.T) {
	w := newWorld()
	for _, id := range []string{"prod-x7k2p", "twin-bbbbb", "twin-ccccc", "renamed-ddddd"} {
		nodesim.Add(w.Sim, nodesim.Group{Platform: inventory.OKD, Region: home, Cluster: id, Name: "worker"})
	}
	nodesim.Add(w.Sim,
		nodesim.Group{Platform: inventory.Karpenter, Region: home, Cluster: "eks-shop", Name: "spot"},
		nodesim.Group{Platform: inventory.Karpenter, Region: far, Cluster: "eks-shop", Name: "spot"})
	found := inventory.Reader{}.Read(t.Context(), w.place("", home), w.place("", far))
	okd := func(name string) config.Cluster {
		return config.Cluster{Name: name, Kind: config.OKD, Region: home, KubeconfigSecret: name}
	}
	found.Name([]config.Cluster{okd("prod"), okd("twin"), okd("staging"), {Name: "shop", Kind: config.Karpenter, Region: home, EKSCluster: "eks-shop"}},
		func(c config.Cluster) string {
			if c.Name == "prod" || c.Name == "shop" {
				t.Errorf("%s was asked, although its name settles it", c.Name)
			}
			return map[string]string{"twin": "twin-ccccc", "staging": "renamed-ddddd"}[c.Name]
		})
	got := map[string]string{}
	for name, nodes := range found.Configured() {
		got[name] = fmt.Sprint(len(nodes), " ", nodes[0].Region, " ", nodes[0].Tag)
	}
	equal(t, "entries", got, map[string]string{
		"prod": "1 eu-west-1 prod-x7k2p", "twin": "1 eu-west-1 twin-ccccc", "staging": "1 eu-west-1 renamed-ddddd", "shop": "1 eu-west-1 eks-shop",
	})
}
