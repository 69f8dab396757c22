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
	missing, err := lacking(ctx, c, "SelfSubjectAccessReview", nil, rights)
	if err != nil || missing == "" {
		return err
	}
	return c.Advised(forbidden("the credential", missing))
}

// CheckGroup is Check for the group of amiferry's access entries. admin must be allowed to ask about others.
func CheckGroup(ctx context.Context, admin *kube.Client, rights []kube.Right) error {
	missing, err := lacking(ctx, admin, "SubjectAccessReview", []string{eks.Group}, rights)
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
	return finding.Problemf(finding.ClusterForbidden, "Grant the missing rights with: amiferry connect", "%s may not %s", who, missing)
}

// lacking lists the rights that reviews of a kind deny, or is "".
func lacking(ctx context.Context, c *kube.Client, kind string, groups []string, rights []kube.Right) (string, error) {
	reviews := kube.Resource{Group: "authorization.k8s.io", Version: "v1", Plural: strings.ToLower(kind) + "s"}
	var missing []string
	for _, r := range rights {
		for _, verb := range r.Verbs {
			review := newObject(reviews, kind, "")
			review.Spec = question{groups, map[string]string{
				"namespace": r.Resource.Namespace, "verb": verb, "group": r.Resource.Group, "resource": r.Resource.Plural, "name": r.Name,
			}}
			var answer struct{ Status struct{ Allowed bool } }
			if err := c.Create(ctx, reviews, review, &answer); err != nil {
				return "", err
			}
			if !answer.Status.Allowed {
				missing = append(missing, verb+" "+r.Resource.Plural)
			}
		}
	}
	return strings.Join(missing, ", "), nil
}
