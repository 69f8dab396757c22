package prune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// observe adds what EC2 knows of the use of an inventory's images. Any error
// leaves it unfit for deleting. What takes calls for each copy is left to confirm.
func (p Pruner) observe(ctx context.Context, region string, usages []Usage, inv *Inventory) error {
	var names, ids []string
	for _, u := range usages {
		names = append(names, u.Parameters...)
	}
	for _, img := range inv.Images {
		ids = append(ids, img.ID)
	}
	published, publishedErr := p.Account.Parameters(ctx, region, names...)
	instances, instancesErr := p.Account.InstancesOf(ctx, region, ids)
	if err := gravest(publishedErr, instancesErr); err != nil {
		return err
	}
	byUsers := maps.Clone(inv.Named)
	for name, id := range published {
		inv.Named[id] = "parameter " + name
	}
	for _, i := range instances {
		inv.Named[i.ImageID] = "instance " + i.ID
	}
	if err := p.readTemplates(ctx, region, inv); err != nil {
		return err
	}
	maps.Copy(inv.Named, byUsers) // a reason that names a Machine is more useful than its instance id
	return nil
}

func (p Pruner) readTemplates(ctx context.Context, region string, inv *Inventory) error {
	named, err := p.launchImages(ctx, region)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(named)) {
		by := named[id]
		if name, indirect := strings.CutPrefix(id, cloud.SSMPrefix); indirect {
			// AWS's public parameters name AWS's own images.
			if strings.HasPrefix(strings.TrimPrefix(name, "/"), "aws/service/") {
				continue
			}
			if id, _, err = p.Account.Parameter(ctx, region, name); err != nil {
				return err
			}
			by += ", through parameter " + name
		}
		inv.Named[id] = by
	}
	return nil
}

// launchImages says who names each image: every template's latest and default
// version, every version that a group is pinned to, and every launch configuration.
func (p Pruner) launchImages(ctx context.Context, region string) (map[string]string, error) {
	templates, templatesErr := p.Account.CurrentTemplates(ctx, region)
	configurations, configurationsErr := p.Account.Configurations(ctx, region)
	groups, groupsErr := p.Account.Groups(ctx, region)
	if err := gravest(templatesErr, configurationsErr, groupsErr); err != nil {
		return nil, err
	}
	named := map[string]string{}
	pinned := map[cloud.TemplateRef]bool{}
	for _, g := range groups {
		for _, launch := range g.Launches {
			named[launch.ImageID] = "group " + g.Name
			ref := launch.Template
			if ref == (cloud.TemplateRef{}) || ref.Version == cloud.Latest || ref.Version == cloud.Default || pinned[ref] {
				continue
			}
			pinned[ref] = true
			t, _, err := p.Account.Template(ctx, region, ref)
			if err != nil {
				return nil, err
			}
			templates = append(templates, t)
		}
	}
	for _, t := range templates {
		named[t.Image] = fmt.Sprintf("version %s of launch template %s", t.Version, t.Name)
	}
	for _, c := range configurations {
		named[c.Image] = "launch configuration " + c.Name
	}
	delete(named, "")
	return named, nil
}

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
	// Inherited are the ids whose plain claim it has yet to take over.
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
	// Parameters are the SSM parameters that it may have written, in any region.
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
		Named: map[string]string{}, Shared: map[string]bool{}, Fallbacks: map[string]string{},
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
