package config

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const organization = `
region: eu-west-1
copies: {kmsKeys: {eu-west-1: alias/hub}}
network: {vpcId: vpc-0a, subnetIds: [subnet-0a, subnet-0b]}
accounts:
  - {id: "444455556666", kmsKeys: {eu-west-2: alias/prod}}
clusters:
  - {name: own, account: "111122223333", kubeconfigSecret: a, network: {vpcId: vpc-0a, subnetIds: [subnet-0b, subnet-0a]}}
  - {name: prod, account: 4444-5555-6666, region: eu-west-2, kubeconfigSecret: b, network: {vpcId: vpc-0b, subnetIds: [subnet-0c]}}
  - {name: shop, kind: karpenter, eksCluster: shop, account: 012345678901, deny: [20260714, 1.46.0-431fe75a, al2023@V20260721]}
mirrors:
  - {name: plain, source: {stream: "https://example.com/s.json"}, regions: [eu-west-1]}
  - name: staged
    source: {stream: "https://example.com/s.json"}
    regions: [eu-west-2]
    accounts: ["444455556666"]
    azure: {container: "https://a.blob.core.windows.net/vhd", credentialsSecret: azure}
`

func TestEachAccountSeesOnlyItsOwnWork(t *testing.T) {
	written, err := Parse("amiferry.yaml", []byte(organization))
	if err != nil {
		t.Fatal(err)
	}
	cfg := written.InHub("111122223333")
	type view struct {
		Work, Regions []string
		Keys          map[string]string
	}
	got := map[string]view{}
	for _, account := range append(cfg.Members(), "") {
		in := cfg.In(account)
		v := view{Regions: in.Regions(), Keys: in.Copies.KMSKeys}
		for _, c := range in.Clusters {
			v.Work = append(v.Work, c.Name)
		}
		for _, m := range in.Mirrors {
			if len(m.Regions) > 0 {
				v.Work = append(v.Work, "copy "+m.Name)
			}
			if m.Azure != nil {
				v.Work = append(v.Work, "stage "+m.Name)
			}
		}
		got[account] = v
	}
	want := map[string]view{
		"":             {[]string{"own", "copy plain", "stage staged"}, []string{"eu-west-1"}, map[string]string{"eu-west-1": "alias/hub"}},
		"444455556666": {[]string{"prod", "copy staged"}, []string{"eu-west-2"}, map[string]string{"eu-west-2": "alias/prod"}},
		"012345678901": {[]string{"shop"}, []string{"eu-west-1"}, nil},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if written.Clusters[0].Account != "111122223333" {
		t.Error("InHub changed the config that it was given")
	}
	if shop := cfg.Clusters[2]; shop.Mode != Propose || !slices.Equal(shop.Deny, []string{"v20260714", "v1.46.0", "v20260721"}) {
		t.Errorf("shop has mode %s and deny %v", shop.Mode, shop.Deny)
	}
	if networks := slices.Collect(maps.Keys(cfg.Networks())); !slices.Equal(networks, []string{"742ad822"}) || cfg.NetworkOf(cfg.Clusters[0]) != "" {
		t.Errorf("the networks are %v, and the top-level one is %q", networks, cfg.NetworkOf(cfg.Clusters[0]))
	}
}
