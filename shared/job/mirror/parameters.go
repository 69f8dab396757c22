package mirror

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
)

// parameterNames lists the names that a mirror publishes under in each region,
// or did before it gave up an architecture.
func (v view) parameterNames() []string {
	if v.Publish == "" {
		return nil
	}
	return []string{v.parameter(image.X86), v.parameter(image.Arm)}
}

func (v view) parameter(arch image.Arch) string { return config.ParameterName(v.Publish, arch) }

// ParameterObject is a parameter as findings spell it.
func ParameterObject(region, name string) string { return "parameter/" + region + name }

// published lists the architectures that get a parameter.
func (v view) published() []image.Arch {
	return slices.DeleteFunc(image.Archs(), func(arch image.Arch) bool { return v.Publish == "" || !v.Source.Wants(arch) })
}

// parameters is what a mirror's parameters hold in one region.
type parameters struct {
	values map[string]string
	// unlisted holds, by id, the images among the values that exist and that the mirror knew nothing of.
	unlisted map[string]image.Image
	// last is, by name, this stack's last write to each parameter that someone else may have written since.
	last map[string]write
	err  error
}

func (s Service) readParameters(ctx context.Context, views []view, r *region) map[string]parameters {
	read := map[string]parameters{}
	for _, v := range views {
		if r.err == nil && v.Publish != "" && slices.Contains(v.Regions, r.name) {
			read[v.Name] = s.readPublished(ctx, v, v.withInPlace(r))
		}
	}
	return read
}

func (s Service) readPublished(ctx context.Context, v view, r *region) (read parameters) {
	read.values, read.err = s.Account.Parameters(ctx, r.name, v.parameterNames()...)
	read.last = map[string]write{}
	var unlisted []string
	for _, arch := range v.published() {
		name := v.parameter(arch)
		id := read.values[name]
		if id != "" && !r.copy(id).Live() {
			unlisted = append(unlisted, id)
		}
		if id != "" && !v.holdsAlone(r.copy(id)) {
			read.last[name] = s.writes().Get(ctx, ParameterObject(r.name, name)).Last
		}
	}
	if read.err == nil && len(unlisted) > 0 {
		read.unlisted, read.err = s.Account.ImagesByID(ctx, r.name, unlisted...)
	}
	return read
}
