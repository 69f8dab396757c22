package ec2sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
)

// Recipe is an Image Builder recipe.
type Recipe struct {
	Name, ImageID string
	Container     bool
}

// AddRecipe creates an Image Builder recipe.
func (s *Sim) AddRecipe(region string, recipe Recipe) {
	defer s.lock()()
	s.recipes = append(s.recipes, regional[Recipe]{region, recipe})
}

type xmlReference struct {
	Image string `xml:"imageId"`
	Type  string `xml:"resourceType"`
	ARN   string `xml:"arn"`
}

// describeImageReferences leaves managed resources out, since AWS does not say that it sees them.
func (s *Sim) describeImageReferences(r request) (any, error) {
	ids, all := r.list("ImageId"), r.Get("IncludeAllResourceTypes") == "true"
	types, options := map[string]bool{}, map[string][]string{}
	for _, m := range r.members("ResourceType") {
		types[r.Get(m+".ResourceType")] = true
		for _, option := range r.members(m + ".ResourceTypeOption") {
			options[r.Get(option+".OptionName")] = r.list(option + ".OptionValue")
		}
	}
	depth, _ := strconv.Atoi(cmp.Or(strings.Join(options["version-depth"], " "), "10"))
	if len(ids) < 1 || len(ids) > 10 || !all && len(types) == 0 || depth < 1 || depth > 10000 {
		return nil, refuse("InvalidParameterValue", "A parameter is out of range.")
	}

	var found []xmlReference
	add := func(id, resourceType, resource string) {
		if (all || types[resourceType]) && slices.Contains(ids, id) {
			service, _, _ := strings.Cut(resourceType, ":")
			found = append(found, xmlReference{id, resourceType, fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, r.Region, r.Account, resource)})
		}
	}
	for _, i := range s.instances {
		if states := options["state-name"]; s.listsInstance(r, i) && (len(states) == 0 || slices.Contains(states, i.State)) {
			add(i.ImageID, "ec2:Instance", "instance/"+i.ID)
		}
	}
	for _, t := range s.templates {
		for _, id := range ids {
			names := func(v cloud.Template) bool { return v.Image == id }
			if t.Region == r.Region && !t.Managed && slices.ContainsFunc(t.Versions[max(0, len(t.Versions)-depth):], names) {
				add(id, "ec2:LaunchTemplate", "launch-template/"+t.ID)
			}
		}
	}
	for key := range s.parameters {
		if name := parameterARN.ReplaceAllString(key.value, ""); key.region == r.Region && r.storedName(name) == key.value {
			p, _ := s.readParameter(r.Call, name)
			add(p.Value, "ssm:Parameter", "parameter/"+strings.TrimPrefix(name, "/"))
		}
	}
	for _, recipe := range s.recipes {
		switch {
		case recipe.region != r.Region:
		case recipe.value.Container:
			add(recipe.value.ImageID, "imagebuilder:ContainerRecipe", "container-recipe/"+recipe.value.Name+"/1.0.0")
		default:
			add(recipe.value.ImageID, "imagebuilder:ImageRecipe", "image-recipe/"+recipe.value.Name+"/1.0.0")
		}
	}
	slices.SortFunc(found, func(a, b xmlReference) int { return cmp.Compare(a.ARN+a.Image, b.ARN+b.Image) })
	var out struct {
		Items []xmlReference `xml:"imageReferenceSet>item"`
		Next  string         `xml:"nextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, nil
}
