package karpenter_test

import (
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
)

func TestADeniedReleaseIsToldOfHoweverItWasSelected(t *testing.T) {
	const name = "amazon-eks-node-al2023-x86_64-standard-1.34-v20260901"
	for how, class := range map[string]func(id string) ks.Class{
		"@latest": func(string) ks.Class { return ks.Class{Alias: "al2023@latest"} },
		"an id":   func(id string) ks.Class { return ks.Class{Terms: []ks.Term{{ID: id}}} },
		"a name":  func(string) ks.Class { return ks.Class{Terms: []ks.Term{{Name: name}}} },
		"a parameter": func(string) ks.Class {
			return ks.Class{Terms: []ks.Term{{SSMParameter: "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"}}}
		},
	} {
		t.Run(how, func(t *testing.T) {
			w := newWorld(t, "")
			w.aws.Release(r2, "1.34")
			id := w.aws.Image(r2, "1.34", ks.X86).ID
			own := class(id)
			own.Name = "own"
			w.add(own, ks.Pool{Name: "own", Nodes: 1})
			about := func(findings []finding.Finding) []finding.Finding {
				return slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.Object != "ec2nodeclass/own" })
			}

			w.Config.Clusters[0].Deny = []string{r0, w.aws.Image(r2, "1.34", ks.Arm).ID}
			w.saysOnly(about(w.sweeps(2)), "ok NodeJoined")

			for _, denied := range []string{r2, id} {
				w.Config.Clusters[0].Deny = []string{denied}
				w.says(about(w.sweeps(1)), "warning ImageDenied", id)
				w.saysOnly(about(w.Fleet().CheckUpgrade(t.Context(), w.Config.Clusters[0], "1.34")), "warning ImageDenied")
			}
		})
	}
}
