package bootcheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
)

// FromGroups reads the template versions that groups really use, and makes a
// subject of each pair of template and image in a group. problems reports the
// templates that are gone or could not be read.
func FromGroups(ctx context.Context, c *cloud.Client, region string, groups []cloud.Group) (subjects []Subject, problems []finding.Finding) {
	reader := newTemplateReader(ctx, c, region, groups)
	for _, g := range groups {
		object := "autoscalinggroup/" + g.Name
		first := len(subjects)
		for _, launch := range g.Launches {
			t, err := reader.read(ctx, launch)
			if err != nil {
				if f := finding.FromError(object, err); !slices.Contains(problems, f) {
					problems = append(problems, f)
				}
			}
			source, place := TemplateSource(cmp.Or(launch.ImageID, t.Image)), placeOf(t)
			if source == (Source{}) {
				continue
			}
			i := slices.IndexFunc(subjects[first:], func(s Subject) bool { return s.Image == source && s.ImagePlace == place })
			if i < 0 {
				tags := map[string]string{}
				maps.Copy(tags, t.Tags)
				maps.Copy(tags, g.Tags)
				i, subjects = len(subjects)-first, append(subjects, Subject{
					Object: object, Region: region, Image: source, ImagePlace: place, Zones: g.Zones, VolumeGiB: t.VolumeGiB, Tags: tags,
					Steps: "Make the change wherever this launch is defined.", ParameterPrefix: cloud.SSMPrefix,
				})
			}
			if !launch.ByAttributes {
				subjects[first+i].AddType(cmp.Or(launch.InstanceType, t.InstanceType), place)
			}
		}
	}
	return subjects, problems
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

// templateReader asks nothing twice.
type templateReader struct {
	cloud  *cloud.Client
	region string
	// current is the latest and default version of every template, or empty.
	current        []cloud.Template
	answers        map[cloud.TemplateRef]templateAnswer
	configurations func() ([]cloud.Template, error)
}

type templateAnswer struct {
	template cloud.Template
	err      error
}

func newTemplateReader(ctx context.Context, c *cloud.Client, region string, groups []cloud.Group) *templateReader {
	r := &templateReader{
		cloud: c, region: region, answers: map[cloud.TemplateRef]templateAnswer{},
		configurations: sync.OnceValues(func() ([]cloud.Template, error) { return c.Configurations(ctx, region) }),
	}
	refs := map[cloud.TemplateRef]bool{}
	for _, g := range groups {
		for _, launch := range g.Launches {
			refs[launch.Template] = true
		}
	}
	// One call then serves a cluster of any size: even a version that Terraform
	// pins is nearly always the latest. If it fails, each is read by itself.
	delete(refs, cloud.TemplateRef{})
	if len(refs) > 1 {
		r.current, _ = c.CurrentTemplates(ctx, region)
	}
	return r
}

// read returns the zero Template for a launch that uses none.
func (r *templateReader) read(ctx context.Context, launch cloud.Launch) (cloud.Template, error) {
	ref := launch.Template
	switch {
	case launch.Configuration != "":
		all, err := r.configurations()
		if i := slices.IndexFunc(all, func(t cloud.Template) bool { return t.Name == launch.Configuration }); i >= 0 {
			return all[i], nil
		}
		return cloud.Template{}, cmp.Or(err, missing("Launch configuration "+launch.Configuration))
	case ref == (cloud.TemplateRef{}):
		return cloud.Template{}, nil
	}
	answer, asked := r.answers[ref]
	if !asked {
		var found bool
		if answer.template, found = pick(r.current, ref); !found {
			answer.template, found, answer.err = r.cloud.Template(ctx, r.region, ref)
		}
		if !found && answer.err == nil {
			answer.err = missing(fmt.Sprintf("Version %s of launch template %s", ref.Version, cmp.Or(ref.Name, ref.ID)))
		}
		r.answers[ref] = answer
	}
	return answer.template, answer.err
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
