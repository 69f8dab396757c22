package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
)

// knownRegions only ever causes a warning, so that a region opened tomorrow works.
var knownRegions = strings.Fields(`
	af-south-1 ap-east-1 ap-east-2 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-south-2
	ap-southeast-1 ap-southeast-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-6 ap-southeast-7
	ca-central-1 ca-west-1 cn-north-1 cn-northwest-1 eu-central-1 eu-central-2 eu-isoe-west-1 eu-north-1
	eu-south-1 eu-south-2 eu-west-1 eu-west-2 eu-west-3 eusc-de-east-1 il-central-1 me-central-1 me-south-1
	me-west-1 mx-central-1 sa-east-1 sa-west-1 us-east-1 us-east-2 us-gov-east-1 us-gov-west-1 us-iso-east-1
	us-iso-west-1 us-isob-east-1 us-isob-west-1 us-isof-east-1 us-isof-south-1 us-west-1 us-west-2`)

// DoubtRegion says why a well-formed region name is probably a slip, or is nil.
func DoubtRegion(name string) error {
	region, err := image.ParseRegion(name)
	if doubtful := err == nil && !slices.Contains(knownRegions, region); !doubtful {
		return nil
	}
	return fmt.Errorf("%s is not a region that this amiferry knows; unless it is new, %s", region, input.Suggest(region, knownRegions))
}

// warnings lists what a valid config probably does not mean.
func warnings(doc input.Document, c Config) (list []error) {
	told := map[string]bool{}
	region := func(path, name string) {
		if err := DoubtRegion(name); err != nil && !told[name] {
			list, told[name] = append(list, doc.Errorf(path, "%v", err)), true
		}
	}
	blank := func(path, meaning string) {
		if doc.Blank(path) {
			list = append(list, doc.Errorf(path, "is blank, so %s; give it a value, or remove the key", meaning))
		}
	}
	lifecycle := func(path string, l Lifecycle) {
		if p := l.Prune; p != nil && p.OlderThan > 0 && time.Duration(p.OlderThan) < time.Hour {
			list = append(list, doc.Errorf(path+".prune.olderThan", "%s is under an hour, as m means minutes; write months in days, such as 180d", p.OlderThan))
		}
	}
	blank("stackName", "the stack is "+c.StackName)
	blank("region", "the environment's region is used")
	region("region", c.Region)
	for i, cluster := range c.Clusters {
		path := index("clusters", i)
		if cluster.Region != "" {
			blank(path+".region", "it is "+cluster.Region)
		}
		region(path+".region", cluster.Region)
		lifecycle(path, cluster.Lifecycle)
		for _, key := range cluster.idleKeys() {
			list = append(list, doc.Errorf(path+"."+key, "does nothing for a cluster of kind %s; remove it", cluster.Kind))
		}
	}
	for i, m := range c.Mirrors {
		path := index("mirrors", i)
		region(path+".source.region", m.Source.Region)
		for j, name := range m.Regions {
			region(index(path+".regions", j), name)
		}
		lifecycle(path, m.Lifecycle)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Copies.KMSKeys)) {
		region("copies.kmsKeys."+name, name)
	}
	for i, a := range c.Accounts {
		for _, name := range slices.Sorted(maps.Keys(a.KMSKeys)) {
			region(index("accounts", i)+".kmsKeys."+name, name)
		}
	}
	return list
}

// idleKeys lists the keys that are set, and that the cluster's kind never reads.
func (c Cluster) idleKeys() (keys []string) {
	traits := kind.Of(c.Kind)
	for key, set := range map[string]bool{
		"optOutOnRevert": c.OptOutOnRevert != nil, "deleteFailedMachines": c.DeleteFailedMachines != nil,
		"rollbackOnFailure": c.RollbackOnFailure != nil && !c.advances(), "canary": c.Canary != nil && !traits.Pins,
		// Such a cluster is only ever reported on, and follow is what an absent key reads as.
		"mode": !c.advances() && (c.Mode == Propose || c.Mode == Repair),
	} {
		if set && !traits.Copies {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
