package connect

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// grant creates or updates RBAC, and what it names. Rights that are no
// longer listed go. It has a finding for each object that changed, even if it then fails.
func grant(ctx context.Context, admin *kube.Client, objects []object) (changes []finding.Finding, err error) {
	for _, o := range objects {
		before, err := grantsOf(ctx, admin, o)
		if err == nil {
			err = admin.Apply(ctx, o.resource, o.Metadata.Name, o)
		}
		if err != nil {
			return changes, asAdmin(err)
		}
		after, err := grantsOf(ctx, admin, o)
		if err != nil {
			return changes, asAdmin(err)
		}
		if change := listed("Added", after, before) + listed("Removed", before, after); change != "" {
			name := strings.Replace(strings.ToLower(o.Kind)+"/"+o.Metadata.Namespace+"/"+o.Metadata.Name, "//", "/", 1)
			changes = append(changes, finding.Finding{Object: name, Reason: finding.RightsChanged, State: finding.Changed, Message: strings.TrimSpace(change)})
		}
	}
	return changes, nil
}

// grantConfined installs a cluster's admission policies, and then grants the rights that they narrow.
func grantConfined(ctx context.Context, admin *kube.Client, c config.Cluster, has features, objects []object) ([]finding.Finding, error) {
	policies, err := confinementOf(c, has).install(ctx, admin)
	if err != nil {
		return policies, err
	}
	rights, err := grant(ctx, admin, objects)
	return append(policies, rights...), err
}

// withdrawConfined undoes grantConfined. The policies go last, so that no right outlasts them.
func withdrawConfined(ctx context.Context, admin *kube.Client, c config.Cluster, objects []object) error {
	if err := withdraw(ctx, admin, objects); err != nil {
		return err
	}
	return confinementOf(c, allFeatures(fleet.Rights(c))).remove(ctx, admin)
}

// withdraw deletes objects, from the last.
func withdraw[T interface {
	place() (kube.Resource, string)
}](ctx context.Context, admin *kube.Client, objects []T) error {
	for _, o := range slices.Backward(objects) {
		resource, name := o.place()
		// A namespace that is already terminating answers with a conflict.
		if err := admin.Delete(ctx, resource, name, nil); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return asAdmin(err)
		}
	}
	return nil
}

// grantsOf lists what the cluster's version of a role allows, or whom a binding names.
func grantsOf(ctx context.Context, admin *kube.Client, o object) (grants []string, err error) {
	if o.resource.Group != rbacGroup {
		return nil, nil
	}
	live, err := kube.Get[object](ctx, admin, o.resource, o.Metadata.Name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	for _, r := range live.Rules {
		for _, verb := range r.Verbs {
			grants = append(grants, strings.Join(slices.Concat([]string{verb}, r.Resources, r.ResourceNames), " "))
		}
	}
	for _, s := range live.Subjects {
		grants = append(grants, s.Kind+" "+s.Name)
	}
	return grants, err
}

// listed is a sentence of the grants that are not among others, or "".
func listed(verb string, grants, others []string) string {
	grants = slices.DeleteFunc(slices.Clone(grants), func(g string) bool { return slices.Contains(others, g) })
	if len(grants) == 0 {
		return ""
	}
	return verb + ": " + strings.Join(grants, ", ") + ". "
}
