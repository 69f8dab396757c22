package member

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/client/stack/rights"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
)

// RightsTag is the tag on each role that holds its RightsDigest. It shows doctor
// a stack that was not deployed again after the config changed.
const RightsTag = "amiferry:rights"

// RightsDigest is equal for two configs that give a caller's role the same rights.
func RightsDigest(caller env.Caller, cfg config.Config, hub env.Hub) string {
	return digest(rightsOf(caller, cfg, hub))
}

// digest has a prefix so that no YAML parser takes it for a number.
func digest(p rights.Policy) string {
	text, _ := json.Marshal(documentOf(p...)) // plain data
	sum := sha256.Sum256(text)
	return "sha256-" + hex.EncodeToString(sum[:8])
}

func placeOf(hub env.Hub) rights.Place {
	return rights.Place{Partition: image.Partition(hub.Region), Account: ownAccount}
}

func rightsOf(caller env.Caller, cfg config.Config, hub env.Hub) rights.Policy {
	at := placeOf(hub)
	p := at.Work(caller, ofMembers(cfg))
	if caller == env.CLI { // doctor reads the functions' roles
		p.Allow([]string{"iam:GetRole"}, []string{at.ARN("iam", "", ownAccount, "role/"+hub.MemberRole("*"))}, nil)
	}
	return p
}

// ofMembers is all that any member does, since one template serves them all.
func ofMembers(cfg config.Config) config.Config {
	work := config.Config{Copies: config.Copies{KMSKeys: map[string]string{}}}
	for _, id := range cfg.Members() {
		maps.Copy(work.Copies.KMSKeys, cfg.Account(id).KMSKeys)
	}
	work.Clusters = slices.DeleteFunc(slices.Clone(cfg.Clusters), func(c config.Cluster) bool { return c.Account == "" })
	work.Mirrors = slices.DeleteFunc(slices.Clone(cfg.Mirrors), func(m config.Mirror) bool {
		return !slices.ContainsFunc(m.Accounts, func(id string) bool { return id != "" })
	})
	return work
}
