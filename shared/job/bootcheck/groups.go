package bootcheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/finding"
)

// GroupObject names an Auto Scaling group in findings.
func GroupObject(name string) string { return "autoscalinggroup/" + name }

// FromGroups reads the template versions that groups really use, and makes a
// subject of each pair of template and image in a group. problems reports the
// templates that are gone or could not be read.
func FromGroups(ctx context.Context, c *cloud.Client, region string, groups []cloud.Group) (subjects []Subject, problems []finding.Finding) {
	read := templateReader(ctx, c, region, groups)
	for _, g := range groups {
		object := GroupObject(g.Name)
		first := len(subjects)
		for _, launch := range g.Launches {
			t, err := read(launch)
			if err != nil {
				if f := finding.FromError(object, err); !slices.Contains(problems, f) {
					problems = append(problems, f)
				}
			}
			source, place := templateSource(cmp.Or(launch.ImageID, t.Image)), placeOf(t)
			if source == (Source{}) {
				continue
			}
			i := slices.IndexFunc(subjects[first:], func(s Subject) bool { return s.Image == source && s.ImagePlace == place })
			if i < 0 {
				tags := map[string]string{}
				maps.Copy(tags, t.Tags)
				maps.Copy(tags, g.Tags)
				i, subjects = len(subjects)-first, append(subjects, Subject{
					Object: object, Region: region, Image: source, ImagePlace: place, Zones: g.Zones, VolumeGiB: t.VolumeGiB, Keys: t.Keys, Tags: tags,
					Steps: "Make the change wherever this launch is defined.", ParameterPrefix: cloud.SSMPrefix,
				})
			}
			if !launch.ByAttributes {
				subjects[first+i].AddType(cmp.Or(launch.InstanceType, t.InstanceType), place)
			}
		}
		shareTypes(subjects[first:])
	}
	return subjects, problems
}

// shareTypes tells each subject of one group about the types of the others.
func shareTypes(group []Subject) {
	for i := range group {
		for _, other := range slices.Concat(group[:i], group[i+1:]) {
			group[i].OtherTypes = append(group[i].OtherTypes, other.typeNames()...)
		}
	}
}

func placeOf(t cloud.Template) string {
	switch {
	case t.Name == "":
		return ""
	case t.Version == "":
		return "Launch configuration " + t.Name
	}
	return fmt.Sprintf("Launch template %s, version %s", t.Name, t.Version)
}

// templateReader returns a function that gives the template of any of the groups'
// launches, or the zero Template for one that uses none. It asks nothing twice.
func templateReader(ctx context.Context, c *cloud.Client, region string, groups []cloud.Group) func(cloud.Launch) (cloud.Template, error) {
	var current []cloud.Template
	versions := map[cloud.TemplateRef]func() (cloud.Template, error){}
	for _, g := range groups {
		for _, launch := range g.Launches {
			versions[launch.Template] = parallel.OnceValues(func() (cloud.Template, error) { return readVersion(ctx, c, region, launch.Template, current) })
		}
	}
	// One call then serves a cluster of any size: even a version that Terraform
	// pins is nearly always the latest. If it fails, each is read by itself.
	delete(versions, cloud.TemplateRef{})
	if len(versions) > 1 {
		current, _ = c.CurrentTemplates(ctx, region)
	}
	configurations := parallel.OnceValues(func() ([]cloud.Template, error) { return c.Configurations(ctx, region) })
	return func(launch cloud.Launch) (cloud.Template, error) {
		switch {
		case launch.Configuration != "":
			all, err := configurations()
			if i := slices.IndexFunc(all, func(t cloud.Template) bool { return t.Name == launch.Configuration }); i >= 0 {
				return all[i], nil
			}
			return cloud.Template{}, cmp.Or(err, missing("Launch configuration "+launch.Configuration))
		case launch.Template == (cloud.TemplateRef{}):
			return cloud.Template{}, nil
		}
		return versions[launch.Template]()
	}
}

// readVersion asks EC2 only for a version that is not among the current ones.
func readVersion(ctx context.Context, c *cloud.Client, region string, ref cloud.TemplateRef, current []cloud.Template) (cloud.Template, error) {
	if t, found := pick(current, ref); found {
		return t, nil
	}
	t, found, err := c.Template(ctx, region, ref)
	if !found && err == nil {
		err = missing(fmt.Sprintf("Version %s of launch template %s", ref.Version, cmp.Or(ref.Name, ref.ID)))
	}
	return t, err
}

func pick(current []cloud.Template, ref cloud.TemplateRef) (best cloud.Template, found bool) {
	number := func(t cloud.Template) int {
		n, _ := strconv.Atoi(t.Version)
		return n
	}
	for _, t := range current {
		named := t.ID == ref.ID || ref.ID == "" && t.Name == ref.Name
		if named && (ref.Version == t.Version || ref.Version == cloud.Default && t.IsDefault || ref.Version == cloud.Latest && number(t) > number(best)) {
			best, found = t, true
		}
	}
	return best, found
}

func missing(what string) error {
	return finding.Problemf(finding.TemplateMissing, "Point the group at one that exists. For a kops group, kops update cluster --yes does that.", "%s does not exist.", what)
}

// templateSource reads the image of a launch template or a launch call.
func templateSource(text string) Source {
	if name, ok := strings.CutPrefix(text, cloud.SSMPrefix); ok {
		return Source{Parameter: name}
	}
	return Source{ID: text}
}
