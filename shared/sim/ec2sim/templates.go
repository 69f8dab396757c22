package ec2sim

import (
	"cmp"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
)

type xmlTemplate struct {
	ID   string `xml:"launchTemplateId"`
	Name string `xml:"launchTemplateName"`
}

// template finds the launch template that the parameters under a prefix name.
func (s *Sim) template(r request, prefix string) (at int, err error) {
	return s.findTemplate(r, r.Get(prefix+"LaunchTemplateId"), r.Get(prefix+"LaunchTemplateName"))
}

func (s *Sim) findTemplate(r request, id, name string) (at int, err error) {
	at = slices.IndexFunc(s.templates, func(t LaunchTemplate) bool {
		return t.Region == r.Region && cmp.Or(id, t.ID) == t.ID && cmp.Or(name, t.Name) == t.Name
	})
	if at < 0 {
		return 0, templateNotFound(id, name)
	}
	return at, nil
}

func templateNotFound(id, name string) error {
	if id != "" {
		return refuse("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	}
	return refuse("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
}

// tagsFor gives the tags that a request's specifications put on one type of resource.
func (r request) tagsFor(resource string) map[string]string {
	for _, m := range r.members("TagSpecification") {
		if r.Get(m+".ResourceType") == resource {
			return r.tags(m + ".Tag")
		}
	}
	return nil
}

func (s *Sim) createTemplate(r request) (any, error) {
	if _, err := s.template(r, ""); err == nil {
		return nil, refuse("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	}
	t := LaunchTemplate{
		ID: s.newID("lt"), Name: r.Get("LaunchTemplateName"), Region: r.Region, Default: 1, tags: r.tagsFor("launch-template"),
		Versions:       []cloud.Template{{Image: r.Get("LaunchTemplateData.ImageId")}},
		securityGroups: append(r.list("LaunchTemplateData.SecurityGroupId"), r.list("LaunchTemplateData.NetworkInterface.1.SecurityGroupId")...),
	}
	s.templates = append(s.templates, t)
	return struct {
		Template xmlTemplate `xml:"launchTemplate"`
	}{xmlTemplate{t.ID, t.Name}}, nil
}

func (s *Sim) deleteTemplate(r request) (any, error) {
	at, err := s.template(r, "")
	if err == nil {
		s.templates = slices.Delete(s.templates, at, at+1)
	}
	return struct{}{}, err
}

func (s *Sim) describeTemplates(r request) (any, error) {
	sel, err := r.filters()
	names := r.list("LaunchTemplateName")
	for _, name := range names {
		if _, err := s.findTemplate(r, "", name); err != nil {
			return nil, err
		}
	}
	var found []xmlTemplate
	for _, t := range s.templates {
		if t.Region == r.Region && !r.hides(t.Managed) && sel.matches(nil, t.tags) && (len(names) == 0 || slices.Contains(names, t.Name)) {
			found = append(found, xmlTemplate{t.ID, t.Name})
		}
	}
	var out struct {
		Items []xmlTemplate `xml:"launchTemplates>item"`
		Next  string        `xml:"nextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, err
}
