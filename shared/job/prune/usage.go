package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// User is whatever has a use for images: the clusters, the mirrors.
type User interface {
	Usages(context.Context) []Usage
}

// Usage is what one cluster or mirror needs kept.
type Usage struct {
	// Cluster or Mirror is its name in the config.
	Cluster, Mirror string
	// Claim is set if all that it wants is known. Its copies are then pruned
	// by Prune, and otherwise kept.
	Claim image.Claim
	Prune *config.Prune
	// Inherited are the ids whose claim it has yet to take over.
	Inherited []string
	// Err blocks pruning in Region, or everywhere if that is "", and in the
	// OtherRegions that it is known to launch in.
	Err          error
	Region       string
	OtherRegions []string

	// Wanted are its sources, in use or not. Offered are those that it could turn to, denied or not.
	Wanted, Offered []image.Ref
	// Named says, for an id, which of its objects names it.
	Named map[string]string
	// Deny is its deny list. Only a copy's tags say which release its id stands for.
	Deny []string
	// Fallbacks are the ids that it may take up at any moment, and Shared those that it may share.
	Fallbacks, Shared []string
	// Parameters are the SSM parameters that it may have written: in Region, or in any if that is "".
	Parameters []string
}

func (u Usage) String() string {
	if u.Mirror != "" {
		return "mirror " + u.Mirror
	}
	return "cluster " + u.Cluster
}

// newInventory holds what the users say of a region. It fails if one that matters there is unread.
func newInventory(region string, usages []Usage) (Inventory, error) {
	inv := Inventory{
		Users: map[image.Claim]*config.Prune{}, Wanted: map[image.Ref]string{},
		Named: map[string]string{}, Replaced: map[string]string{}, Shared: map[string]bool{}, Fallbacks: map[string]string{},
		Heirs: map[string][]image.Claim{}, Choosable: map[image.Ref]string{},
	}
	var unread error
	for _, u := range usages {
		if u.Err != nil && (cmp.Or(u.Region, region) == region || slices.Contains(u.OtherRegions, region)) {
			unread = gravest(unread, fmt.Errorf("%s: %w", u, u.Err))
		}
		if u.Claim != "" && u.Err == nil {
			inv.Users[u.Claim.Holder()] = u.Prune
			for _, id := range u.Inherited {
				inv.Heirs[id] = append(inv.Heirs[id], u.Claim.Holder())
			}
		}
		for _, source := range slices.Concat(u.Wanted, u.Offered) {
			inv.Choosable[source] = u.String() + " could still choose that"
		}
		for _, source := range u.Wanted {
			inv.Wanted[source] = u.String()
		}
		for _, id := range u.Deny {
			inv.Named[id] = "the deny of " + u.String()
		}
		for id, object := range u.Named {
			inv.Named[id] = object + " in " + u.String()
		}
		for _, id := range u.Fallbacks {
			inv.Fallbacks[id] = u.String()
		}
		for _, id := range u.Shared {
			inv.Shared[id] = true
		}
	}
	return inv, unread
}

// attribute labels findings with the copy's first configured user.
func attribute(users []image.Claim, usages []Usage, findings []finding.Finding) []finding.Finding {
	for _, claim := range users {
		if i := slices.IndexFunc(usages, func(u Usage) bool { return u.Claim.Holder() == claim }); i >= 0 {
			return finding.InCluster(usages[i].Cluster, finding.InMirror(usages[i].Mirror, findings))
		}
	}
	return findings
}
