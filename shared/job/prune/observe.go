package prune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// observe fills in an inventory that has its images. Any error leaves it unfit for deleting.
func (p Pruner) observe(ctx context.Context, region string, u users, inv *Inventory) error {
	inv.Named, inv.Fallbacks, inv.Shared = map[string]string{}, map[string]string{}, map[string]bool{}
	p.noteDenied(inv)
	for _, read := range []func() error{
		func() error { return p.readPublished(ctx, region, inv) },
		func() error { return p.readInstances(ctx, region, inv) },
		func() error { return p.readTemplates(ctx, region, inv) },
		func() error { return p.readClusters(ctx, region, u, inv) },
	} {
		if err := read(); err != nil {
			return err
		}
	}
	copies := image.Copies(inv.Images)
	for _, v := range u.mirrors {
		for _, c := range copies {
			// A sweep may share it between the look-up below and its deletion.
			inv.Shared[c.ID] = inv.Shared[c.ID] || v.Shares(c)
		}
		for _, id := range v.Publishable(region, copies, p.Mirrors.Ferry.Config.Copies.Key(region), inv.Now) {
			inv.Fallbacks[id] = "mirror " + v.Name
		}
	}
	// One call an image, so only for those that nothing else keeps.
	for _, d := range Decide(*inv) {
		if d.Delete && d.Copy.State == image.Available {
			principals, err := p.cloud().ImageSharing(ctx, d.Copy.Ref)
			if err != nil {
				return err
			}
			inv.Shared[d.Copy.ID] = len(principals) > 0
		}
	}
	return nil
}

// noteDenied keeps the copies that deny names. Only their tags say which release
// is meant, so without them it would be copied and used again.
func (p Pruner) noteDenied(inv *Inventory) {
	cfg := p.Mirrors.Ferry.Config
	for _, m := range cfg.Mirrors {
		for _, id := range m.Deny {
			inv.Named[id] = "the deny of mirror " + m.Name
		}
	}
	for _, c := range cfg.Clusters {
		for _, id := range c.Deny {
			inv.Named[id] = "the deny of cluster " + c.Name
		}
	}
}

func (p Pruner) readClusters(ctx context.Context, region string, u users, inv *Inventory) error {
	for _, c := range u.clusters {
		if c.usage.Region != region {
			continue
		}
		for id, object := range c.usage.Named {
			inv.Named[id] = object + " in cluster " + c.Name
		}
		for _, id := range c.usage.Fallbacks(image.Copies(inv.Images), c.Lifecycle, inv.Now) {
			inv.Fallbacks[id] = "cluster " + c.Name
		}
		resolved := map[string]bool{}
		for _, object := range slices.Sorted(maps.Keys(c.usage.Filters)) {
			ami := c.usage.Filters[object]
			if resolved[ami.String()] {
				continue
			}
			resolved[ami.String()] = true
			matches, err := p.cloud().Images(ctx, region, cloud.Query{Owners: []string{cloud.Self}, Filters: ami.Filters})
			if err != nil {
				return err
			}
			for _, img := range matches {
				inv.Named[img.ID] = "the filter of " + object + " in cluster " + c.Name
			}
		}
	}
	return nil
}

func (p Pruner) readInstances(ctx context.Context, region string, inv *Inventory) error {
	var ids []string
	for _, img := range inv.Images {
		ids = append(ids, img.ID)
	}
	instances, err := p.cloud().InstancesOf(ctx, region, ids)
	for _, i := range instances {
		inv.Named[i.ImageID] = "instance " + i.ID
	}
	return err
}

func (p Pruner) readPublished(ctx context.Context, region string, inv *Inventory) error {
	var names []string
	for _, m := range p.Mirrors.Ferry.Config.Mirrors {
		// A region that a mirror has left may still have its parameters.
		names = append(names, mirror.Parameters(m)...)
	}
	values, err := p.cloud().Parameters(ctx, region, names...)
	for name, id := range values {
		inv.Named[id] = "parameter " + name
	}
	return err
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
			if id, _, err = p.cloud().Parameter(ctx, region, name); err != nil {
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
	templates, templatesErr := p.cloud().CurrentTemplates(ctx, region)
	configurations, configurationsErr := p.cloud().Configurations(ctx, region)
	groups, groupsErr := p.cloud().Groups(ctx, region)
	if err := cmp.Or(templatesErr, configurationsErr, groupsErr); err != nil {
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
			t, _, err := p.cloud().Template(ctx, region, ref)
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
