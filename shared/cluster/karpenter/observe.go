package karpenter

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// readCluster reads the classes last, so that as little time as can be lies between that and a patch.
func readCluster(ctx context.Context, client *kube.Client, s *Snapshot) error {
	nodeClaims, unlaunched, canaries := map[classRef][]*NodeClaim{}, map[classRef][]*NodeClaim{}, map[string]*Canary{}
	canary := func(name, label, ticket string) *Canary {
		if made, attempt, ok := rollout.ReadTicket(name, label, ticket); ok && canaries[name] == nil {
			canaries[name] = &Canary{Name: name, Subject: subject(made), Attempt: attempt}
		}
		return canaries[name]
	}
	s.Classes, s.Canaries, s.Specs = nil, nil, map[string]rawSpec{} // so that two rounds' objects are not held at once
	err := kube.Each(ctx, client, NodeClaims, func(c NodeClaim) {
		switch own := canary(c.Meta.Name, c.Meta.Labels.Canary, c.Meta.Annotations.Ticket); {
		case own != nil:
			own.NodeClaim = c.trimmed()
		case !c.Meta.Deleted.IsZero():
		case c.Status.ImageID == "":
			unlaunched[c.Spec.Class] = append(unlaunched[c.Spec.Class], c.trimmed())
		default:
			nodeClaims[c.Spec.Class] = append(nodeClaims[c.Spec.Class], c.trimmed())
		}
	})
	if err != nil {
		return unlessInstalled(client, err)
	}
	pools, err := kube.List[Pool](ctx, client, Pools)
	if err != nil {
		return unlessInstalled(client, err)
	}
	var classes []Class
	err = kube.Each(ctx, client, Classes, func(whole wholeClass) {
		c := whole.Class
		if own := canary(c.Meta.Name, c.Meta.Labels[rollout.MarkCanary], c.Meta.Annotations[rollout.MarkCanary]); own != nil {
			own.Copy = &c
		} else if c.Meta.Deleted.IsZero() {
			c.NodeClaims, c.Unlaunched, c.Marks, c.Shape = nodeClaims[c.ref()], unlaunched[c.ref()], readMarks(c.Meta), whole.spec.shape(s.Kubernetes)
			classes, s.Specs[c.Shape] = append(classes, c), whole.spec
		}
	})
	if err != nil {
		return unlessInstalled(client, err)
	}
	s.Classes = withPools(classes, pools)
	for _, name := range slices.Sorted(maps.Keys(canaries)) {
		s.Canaries = append(s.Canaries, *canaries[name])
	}
	return nil
}

// wholeClass is a class with what a copy of it needs.
type wholeClass struct {
	Class
	spec rawSpec
}

// UnmarshalJSON implements json.Unmarshaler.
func (w *wholeClass) UnmarshalJSON(data []byte) error {
	var raw struct {
		Spec rawSpec `json:"spec"`
	}
	err := cmp.Or(json.Unmarshal(data, &w.Class), json.Unmarshal(data, &raw))
	w.spec = raw.Spec
	delete(w.spec, "amiSelectorTerms")
	return err
}

func withPools(classes []Class, pools []Pool) []Class {
	byClass := map[classRef][]Pool{}
	for _, p := range pools {
		byClass[p.Spec.Template.Spec.Class] = append(byClass[p.Spec.Template.Spec.Class], p)
	}
	for i, c := range classes {
		classes[i].Pools = byClass[c.ref()]
	}
	return classes
}

func unlessInstalled(client *kube.Client, err error) error {
	if apierrors.IsNotFound(err) {
		return finding.Problemf(finding.UnsupportedPlatform, "Check the cluster and its kind. EKS Auto Mode chooses its own images, and needs no amiferry.",
			"%s does not serve the v1 API of Karpenter for AWS: %w", client.Host(), err)
	}
	return err
}

// locate settles the region in which the cluster's images are looked up.
func (p Platform) locate(client *kube.Client, s *Snapshot) error {
	seen := regionOf(client, s.Classes)
	switch s.Region = cmp.Or(s.Region, seen, p.Account.Home); {
	case s.Region == "":
		return finding.Problemf(finding.RegionMismatch, "Set region in the config, or AWS_REGION.", "nothing shows which region the cluster is in")
	case seen != "" && seen != s.Region:
		return finding.Problemf(finding.RegionMismatch, "Set the cluster's region to "+seen+".", "the cluster is said to be in %s, and it is in %s", s.Region, seen)
	}
	return nil
}
