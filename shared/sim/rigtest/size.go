package rigtest

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// Large deploys mirrors m0, m1 and so on, which publish and keep one release. Each
// has that many releases upstream, and a copy of each in Home, from the oldest.
func Large(t testing.TB, mirrors, releases int) (r *rig.Rig, copies []image.Image) {
	var text strings.Builder
	text.WriteString("mirrors:\n")
	for m := range mirrors {
		fmt.Fprintf(&text, "- {name: m%d, source: {owner: %q, name: m%[1]d-*, region: %[3]s}, regions: [%s], publish: /m%[1]d, prune: {keep: 1}}\n", m, Publisher, Upstream, Home)
	}
	cfg, err := config.Parse("amiferry.yaml", []byte(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	r = rig.New(cfg)
	for m := range mirrors {
		for n := range releases {
			r.Clock.Advance(time.Second)
			name := fmt.Sprintf("m%d-%d", m, n+1)
			source := r.EC2.AddImage(ec2sim.Image{Public: true, Image: image.Image{Ref: image.Ref{Region: Upstream}, Name: name, Owner: Publisher}})
			tags := image.Lineage{Source: source.Ref, SourceOwner: Publisher, SourceCreated: source.Created, Key: image.KeyDefault, Attempt: 1}.AsTags()
			maps.Copy(tags, image.Copy{}.ClaimTags(image.MirrorClaim(fmt.Sprint("m", m))))
			copies = append(copies, r.EC2.AddImage(ec2sim.Image{Encrypted: true, Image: image.Image{Ref: image.Ref{Region: Home}, Name: name, Tags: tags}}))
		}
	}
	r.EC2.TakeChanges()
	return r, copies
}

// InFlight makes each call last a while. peak gives the most that any one region has had at once.
func InFlight(s *ec2sim.Sim, latency time.Duration) (peak func() int) {
	var mu sync.Mutex
	now, most := map[string]int{}, 0
	add := func(region string, n int) int {
		mu.Lock()
		defer mu.Unlock()
		now[region] += n
		most = max(most, now[region])
		return most
	}
	s.Around = func(call ec2sim.Call, run func() error) error {
		add(call.Region, 1)
		defer add(call.Region, -1)
		time.Sleep(latency)
		return run()
	}
	return func() int { return add("", 0) }
}
