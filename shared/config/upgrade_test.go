package config_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// doctor compares the digest with the deployed stack's. If it changed, a new CLI
// would report every unchanged config as not yet deployed.
func TestVersion1ConfigsKeepTheirMeaningAndDigest(t *testing.T) {
	parsed := map[string]any{}
	for _, name := range []string{"init-okd.yaml", "init-kops.yaml", "init-eks-anywhere.yaml", "other-keys.yaml", "../v1.yaml"} {
		cfg, err := config.Load("testdata/v1/" + name)
		if err != nil {
			t.Fatal(err)
		}
		digest, err := cfg.Digest()
		if err != nil {
			t.Fatal(err)
		}
		parsed[name] = map[string]any{"digest": digest, "config": cfg}
	}
	upgrade.Names{}.Check(t, "parsed.json", parsed)
}
