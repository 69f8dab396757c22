package connect

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

// question is the spec of an access review. With no Groups, it is about whoever asks.
type question struct {
	Groups     []string          `json:"groups,omitempty"`
	Attributes map[string]string `json:"resourceAttributes"`
}

// Check asks the cluster whether a client has the rights, and names those that it lacks.
func Check(ctx context.Context, c *kube.Client, rights []kube.Right) error {
	missing, err := lacking(ctx, c, nil, rights)
	if err != nil || missing == "" {
		return err
	}
	return c.Advised(forbidden("the credential", missing))
}

// CheckGroup is Check for the group of amiferry's access entries. admin must be allowed to ask about others.
func CheckGroup(ctx context.Context, admin *kube.Client, rights []kube.Right) error {
	missing, err := lacking(ctx, admin, []string{eks.Group}, rights)
	switch {
	case apierrors.IsForbidden(err), finding.Is(err, finding.AccessEntryMissing):
		return finding.Problemf(finding.NotChecked, "Give an administrator's kubeconfig with --context or --kubeconfig.",
			"the rights of the group %s were not checked: %w", eks.Group, err)
	case err != nil || missing == "":
		return err
	}
	return forbidden("the group "+eks.Group, missing)
}

func forbidden(who, missing string) error {
	return finding.Problemf(finding.ClusterForbidden, "Grant the missing rights with:\namiferry connect", "%s may not %s", who, missing)
}

// lacking lists the rights that a client, or else the groups, do not have, or is "".
func lacking(ctx context.Context, c *kube.Client, groups []string, rights []kube.Right) (string, error) {
	has, err := featuresOf(ctx, c, rights)
	if err != nil {
		return "", err
	}
	_, missing, err := review(ctx, c, groups, has.rights(rights))
	return strings.Join(missing, ", "), err
}

// review sorts rights by whether the cluster gives them to the groups, or with no groups to the client.
func review(ctx context.Context, c *kube.Client, groups []string, rights []kube.Right) (held, missing []string, err error) {
	kind := "SubjectAccessReview"
	if groups == nil {
		kind = "Self" + kind
	}
	reviews := kube.Resource{Group: "authorization.k8s.io", Version: "v1", Plural: strings.ToLower(kind) + "s"}
	for _, r := range rights {
		resource, subresource, _ := strings.Cut(r.Resource.Plural, "/")
		for _, verb := range r.Verbs {
			asked := newObject(reviews, kind, "")
			asked.Spec = question{groups, map[string]string{
				"namespace": r.Resource.Namespace, "verb": verb, "group": r.Resource.Group, "resource": resource, "subresource": subresource, "name": r.Name,
			}}
			var answer struct{ Status struct{ Allowed bool } }
			if err := c.Create(ctx, reviews, asked, &answer); err != nil {
				return nil, nil, err
			}
			right := verb + " " + r.Resource.Plural
			if r.Needs.Namespace != "" { // another API may have a resource of the same name
				right += " in " + r.Resource.Namespace
			}
			if answer.Status.Allowed {
				held = append(held, right)
			} else {
				missing = append(missing, right)
			}
		}
	}
	return held, missing, nil
}
