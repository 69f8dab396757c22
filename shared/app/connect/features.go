package connect

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
)

// features says which of a platform's optional rights and limits apply to a cluster. The zero value has none.
type features map[kube.Feature]bool

// featuresOf asks a cluster which it has, of those that some rights need.
func featuresOf(ctx context.Context, c *kube.Client, rights []kube.Right) (has features, err error) {
	has = features{}
	for _, r := range rights {
		if _, asked := has[r.Needs]; !asked {
			if has[r.Needs], err = c.Has(ctx, r.Needs); err != nil {
				return nil, err
			}
		}
	}
	return has, nil
}

// allFeatures has every one that some rights need.
func allFeatures(rights []kube.Right) features {
	has := features{}
	for _, r := range rights {
		has[r.Needs] = true
	}
	return has
}

func (has features) lacks(f kube.Feature) bool { return f != kube.Feature{} && !has[f] }

func (has features) rights(all []kube.Right) []kube.Right {
	return slices.DeleteFunc(slices.Clone(all), func(r kube.Right) bool { return has.lacks(r.Needs) })
}

func (has features) limits(all []admission.Limit) []admission.Limit {
	return slices.DeleteFunc(slices.Clone(all), func(l admission.Limit) bool { return has.lacks(l.Needs) })
}

// AllManifests is Manifests and PolicyManifests for a cluster that has every optional API.
func AllManifests(c config.Cluster) (rbac, policies []byte, err error) {
	rights := fleet.Rights(c)
	rbac, err = manifests(rights)
	policies, policyErr := confinementOf(c, allFeatures(rights)).manifests()
	return rbac, policies, cmp.Or(err, policyErr)
}
