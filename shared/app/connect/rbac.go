package connect

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

// grant creates or updates the ServiceAccount and its RBAC. Rights that are no
// longer listed go. It has a finding for each object that changed, even if it then fails.
func (c *Connection) grant(ctx context.Context) (changes []finding.Finding, err error) {
	for _, o := range identity(c.rights) {
		before, err := c.grantsOf(ctx, o)
		if err == nil {
			err = c.admin.Apply(ctx, o.resource, o.Metadata.Name, o)
		}
		if err != nil {
			return changes, asAdmin(err)
		}
		after, err := c.grantsOf(ctx, o)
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

// grantsOf lists what the cluster's version of a role allows, or whom a binding names.
func (c *Connection) grantsOf(ctx context.Context, o object) (grants []string, err error) {
	if o.resource.Group != rbacGroup {
		return nil, nil
	}
	live, err := kube.Get[object](ctx, c.admin, o.resource, o.Metadata.Name)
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
