package karpenter_test

import (
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestAnImageMustFitHoweverItWasSelected(t *testing.T) {
	const (
		gpus   = `{key: karpenter.k8s.aws/instance-gpu-count, operator: Gt, values: ["0"]}`
		alias  = "amiSelectorTerms: [{alias: bottlerocket@1.61.0}], "
		small  = "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 2Gi}}]"
		golden = "amiSelectorTerms: [{name: golden}], "
	)
	parameter := func(family, kubernetes string) string {
		return "amiFamily: " + family + ", amiSelectorTerms: [{ssmParameter: /aws/service/bottlerocket/aws-k8s-" + kubernetes + "/x86_64/latest/image_id}]"
	}
	types := func(names string) string {
		return "{key: node.kubernetes.io/instance-type, operator: In, values: [" + names + "]}"
	}
	w := newWorld(t, "")
	w.aws.Release("bottlerocket@v1.61.0", "1.30", "1.33", "1.34", "1.35")
	w.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: rig.Region}, Name: "golden", Boot: image.Boot{RootGiB: 30}}})
	for name, c := range map[string]struct{ spec, requirement, want string }{
		"a root volume that holds the plain image": {alias + small, "", "ok ImageInOrder"},
		"and not the GPU image":                    {alias + small, gpus, "attention RootVolumeTooSmall"},
		"the family's default volume":              {golden + "amiFamily: AL2023", "", "attention RootVolumeTooSmall"},
		"the image's own volume":                   {golden + "amiFamily: Custom", "", "ok ImageInOrder"},
		"no named type boots":                      {golden + "amiFamily: Custom", types("m5.large, nosuch.large"), "attention ENARequired"},
		"one named type boots":                     {golden + "amiFamily: Custom", types("m5.large, m4.large"), "warning ENARequired"},
		"the cluster's version":                    {parameter("Bottlerocket", "1.34"), "", "ok ImageInOrder"},
		"a later version":                          {parameter("Bottlerocket", "1.35"), "", "attention KubernetesMismatch"},
		"one version behind":                       {parameter("Bottlerocket", "1.33"), "", "warning KubernetesMismatch"},
		"four behind":                              {parameter("Bottlerocket", "1.30"), "", "attention KubernetesMismatch"},
		"another family":                           {parameter("AL2023", "1.34"), "", "attention FamilyMismatch"},
		"its own user data":                        {parameter("Custom", "1.34"), "", "ok ImageInOrder"},
		"no drivers":                               {parameter("Bottlerocket", "1.34"), gpus, "attention VariantMissing"},
	} {
		found := w.checkFile("1.34", `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a}, spec: {`+c.spec+`}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, name: a}, requirements: [`+c.requirement+`]}}}}`)
		rigtest.Equal(t, name, rigtest.Gist(found), []string{c.want})
	}
}

func TestAPinDoesNotMoveToAReleaseThatDoesNotFit(t *testing.T) {
	w := following(t, "")
	w.aws.Release(r2, "1.34")
	w.EC2.Deregister(w.aws.Image(r2, "1.34", ks.X86))
	w.EC2.AddImage(ec2sim.Image{Public: true, Image: image.Image{
		Ref: w.aws.Image(r2, "1.34", ks.X86), Name: "amazon-eks-node-al2023-x86_64-standard-1.34-v20260901", Owner: "amazon", Boot: image.Boot{ENA: true, RootGiB: 25},
	}})
	if found := w.sweeps(2); !slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Reason == finding.RootVolumeTooSmall }) {
		t.Errorf("got %+v", found)
	}
	w.isOn(r1)
	w.must(w.shop.Client.Patch(t.Context(), ks.Classes, "default", okdsim.Object(`spec: {blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 26G}}]}`)))
	w.sweeps(1)
	w.isOn(r2)
}
