package mirrorami_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const cis = `{name: cis, source: {owner: self, name: "cis-eks-*", region: us-east-1}, regions: [eu-west-1]}`

type world struct{ rigtest.World }

func newWorld(t *testing.T, mirrors string) world {
	return world{rigtest.New(t, "mirrors: [%s]", mirrors)}
}

func (w world) build(name string, arch image.Arch) image.Image {
	return w.Release(name, func(img *ec2sim.Image) { img.Owner, img.Public, img.Arch = ec2sim.Account, false, arch })
}

func (w world) read(region string, ids ...string) mirrorami.Catalog {
	c := mirrorami.NewCatalog(region)
	rigtest.Must(w.T, mirrorami.Reader{Mirrors: w.Jobs().Mirrors, Remembers: true}.Read(w.T.Context(), &c, ids...))
	return c
}

// holds gives each candidate, from the newest, with the reason that holds it.
func (w world) holds(id string, p mirrorami.Policy) (list []string) {
	pin, err := w.read(rigtest.Home, id).Pin(id)
	rigtest.Must(w.T, err)
	p.Now = w.Clock.Now()
	for _, b := range pin.Line.Candidates(p) {
		list = append(list, b.Name+" "+string(pin.Line.Hold(p, b).Finding.Reason))
	}
	return list
}

func TestABuildIsOfferedWhole(t *testing.T) {
	w := newWorld(t, cis)
	first := w.build("cis-eks-1.34-x86_64-b9", image.X86)
	w.build("cis-eks-1.34-arm64-b9", image.Arm)
	w.Settle()
	id, both := w.CopyOf(first.Ref, rigtest.Home).ID, mirrorami.Policy{Archs: []image.Arch{image.X86, image.Arm}, Kubernetes: "1.34"}
	want := func(p mirrorami.Policy, newest string) {
		t.Helper()
		rigtest.Equal(t, "the newest", w.holds(id, p)[0], newest)
	}
	want(both, "cis@eks-1.34-b9 ")

	second := w.build("cis-eks-1.34-x86_64-a1", image.X86)
	want(both, "cis@eks-1.34-a1 ReleaseIncomplete")
	w.build("cis-eks-1.34-arm64-a1", image.Arm)
	want(both, "cis@eks-1.34-a1 CopyPending")
	w.Settle()
	rigtest.Equal(t, "the offers", w.holds(id, both), []string{"cis@eks-1.34-a1 ", "cis@eks-1.34-b9 "})

	soaked := both
	soaked.Soak = config.Duration(time.Hour)
	want(soaked, "cis@eks-1.34-a1 Soaking")
	soaked.Expedited = []string{"cis@eks-1.34-a1"}
	want(soaked, "cis@eks-1.34-a1 ")
	for _, entry := range []string{"cis@eks-1.34-a1", second.ID, w.CopyOf(second.Ref, rigtest.Home).ID} {
		denied := both
		denied.Deny = []string{entry}
		want(denied, "cis@eks-1.34-a1 ImageDenied")
	}
	w.EC2.Deregister(second.Ref)
	want(both, "cis@eks-1.34-a1 ReleaseRecalled")
	w.build("cis-eks-1.34-x86_64-a1", image.X86)
	w.Settle()
	want(both, "cis@eks-1.34-a1 MirrorNotFollowed")
	w.build("cis-eks-1.35-x86_64-c2", image.X86)
	want(both, "cis@eks-1.35-c2 KubernetesMismatch")
}

func TestWhoseAnIDIs(t *testing.T) {
	w := newWorld(t, cis)
	source, other := w.build("cis-eks-1.34-1", image.X86), w.Release("plain", func(img *ec2sim.Image) { img.Region = rigtest.Home })
	w.Settle()
	id := w.CopyOf(source.Ref, rigtest.Home).ID

	w.EC2.TakeCalls()
	pin, err := w.read(rigtest.Home, other.ID).Pin(other.ID)
	if calls := len(w.EC2.TakeCalls()); pin.Line != nil || err != nil || calls != 1 {
		t.Errorf("an image of no mirror gave %+v and %v, in %d calls", pin, err, calls)
	}
	if _, err := w.read(rigtest.Home, id, other.ID).Pin(id, other.ID); !finding.Is(err, finding.MirrorNotFollowed) {
		t.Errorf("a stray id gave %v", err)
	}
	if pin, _ := w.read(rigtest.Upstream, source.ID).Pin(source.ID); !finding.Is(pin.Line.NotServed(), finding.MirrorNotFollowed) {
		t.Errorf("the source's region is served: %+v", pin.Line)
	}
	w.Configure(`mirrors: [%s, {name: all, source: {owner: self, name: "cis-*", region: us-east-1}, regions: [eu-west-1]}]`, cis)
	if _, err := w.read(rigtest.Home, id).Pin(id); !finding.Is(err, finding.MirrorNotFollowed) {
		t.Errorf("two mirrors gave %v", err)
	}
}

func TestACopyThatPackerMadeBelongsToItsSourcesMirror(t *testing.T) {
	w := newWorld(t, cis)
	source := w.build("cis-eks-1.34-1", image.X86)
	for name, want := range map[string]string{"cis-eks-1.34-1": "cis@eks-1.34-1", "cis-eks-1.34-1-with-agents": ""} {
		made := w.Release(name, func(img *ec2sim.Image) {
			img.Owner, img.Public, img.Region, img.CopiedFrom = ec2sim.Account, false, rigtest.Home, source.ID
		})
		pin, err := w.read(rigtest.Home, made.ID).Pin(made.ID)
		rigtest.Must(t, err)
		rigtest.Equal(t, name, pin.Oldest, want)
	}
}

func TestAnImageStaysItsMirrorsOnceThatHasMovedOn(t *testing.T) {
	for name, change := range map[string]func(world, image.Image){
		"deregistered": func(w world, img image.Image) { w.EC2.Deregister(img.Ref) },
		"another source": func(w world, _ image.Image) {
			w.Configure(`mirrors: [{name: cis, source: {owner: self, name: "cis-new-*", region: eu-west-1}, regions: [eu-west-1]}]`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, `{name: cis, source: {owner: self, name: "cis-*", region: eu-west-1}, regions: [eu-west-1]}`)
			inPlace := func(img *ec2sim.Image) {
				img.Owner, img.Region, img.Public, img.Encrypted = ec2sim.Account, rigtest.Home, false, true
			}
			remaining, named := w.Release("cis-new-1", inPlace), w.Release("cis-old-2", inPlace)
			w.read(rigtest.Home, named.ID)
			change(w, named)
			pin, err := w.read(rigtest.Home, named.ID).Pin(named.ID)
			rigtest.Must(t, err)
			p := mirrorami.Policy{Archs: pin.Archs}
			offer := pin.Line.Offer(p, pin.Line.Candidates(p)[0])
			if offer.Value != remaining.ID || !pin.Line.Newer(offer.Key, pin.Newest) {
				t.Errorf("from %s it is offered %+v", pin.Newest, offer)
			}
		})
	}
}

func TestKubeletNamed(t *testing.T) {
	for name, want := range map[string]string{
		"cis-eks-1.34-20260714":                                "1.34",
		"amazon-eks-node-al2023-x86_64-standard-1.35-v2026":    "1.35",
		"bottlerocket-aws-k8s-1.34-x86_64-v1.46.0-431fe75a":    "1.34",
		"ubuntu-eks/k8s_1.33/images/hvm-ssd/ubuntu-noble-2026": "1.33",
		"capa-ami-ubuntu-kubernetes-v1.36.2":                   "1.36",
		"eks-hardened-v1.46.0":                                 "",
		"geeks-1.40-build":                                     "",
	} {
		rigtest.Equal(t, name, mirrorami.KubeletNamed(name), want)
	}
}

func TestWriter(t *testing.T) {
	mirrors := []config.Mirror{{Name: "none"}, {Name: "cis", Regions: []string{"eu-west-1"}, Publish: "/images/cis"}}
	for parameter, want := range map[string]string{
		"/images/cis/x86_64":            "cis",
		"resolve:ssm:/images/cis/arm64": "cis",
		"resolve:ssm:arn:aws:ssm:eu-west-1:111122223333:parameter/images/cis/x86_64": "cis",
		"resolve:ssm:/images/cis/x86_64:7":                                           "",
		"/images/cis/prod/x86_64":                                                    "",
		"/x86_64":                                                                    "",
	} {
		rigtest.Equal(t, parameter, mirrorami.Writer(config.Config{Mirrors: mirrors}, config.Cluster{Region: "eu-west-1"}, parameter), want)
	}
}
