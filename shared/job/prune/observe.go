package prune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
)

// observe adds what EC2 knows of the use of an inventory's images. Any error
// leaves it unfit for deleting. What takes calls for each copy is left to confirm.
func (p Pruner) observe(ctx context.Context, region string, usages []Usage, inv *Inventory) error {
	var names, ids []string
	for _, u := range usages {
		if cmp.Or(u.Region, region) == region {
			names = append(names, u.Parameters...)
		}
	}
	for _, img := range inv.Images {
		ids = append(ids, img.ID)
	}
	published, publishedErr := p.Account.Revisions(ctx, region, names...)
	instances, instancesErr := p.Account.InstancesOf(ctx, region, ids)
	if err := gravest(publishedErr, instancesErr); err != nil {
		return err
	}
	byUsers := maps.Clone(inv.Named)
	for _, name := range slices.Sorted(maps.Keys(published)) {
		inv.Named[published[name].Value] = "parameter " + name
		former, err := p.Account.FormerValues(ctx, region, name, published[name], inv.Now.Add(-readersCache))
		if err != nil {
			return err
		}
		for id, until := range former {
			inv.Replaced[id] = "parameter " + name + " until " + until.Format(time.DateOnly)
		}
	}
	for _, i := range instances {
		inv.Named[i.ImageID] = "instance " + i.ID
	}
	// A member's CLI role may not read a template's parameter unless something there prunes.
	if err := p.readTemplates(ctx, region, inv); err != nil && (!finding.Is(err, finding.AWSAccessDenied) || mayDelete(usages, *inv)) {
		return err
	}
	maps.Copy(inv.Named, byUsers) // a reason that names a Machine is more useful than its instance id
	return nil
}

// mayDelete reports whether anything has opted in to pruning, or a copy would go for having no user.
func mayDelete(usages []Usage, inv Inventory) bool {
	return slices.ContainsFunc(usages, func(u Usage) bool { return u.Prune != nil }) || slices.ContainsFunc(Decide(inv), func(d Decision) bool { return d.Delete })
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
