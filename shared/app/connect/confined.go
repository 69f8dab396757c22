package connect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Confined checks that the admission policies hold a client that signs in as amiferry.
// It has one finding, or none for a cluster in which amiferry may write nothing.
func Confined(ctx context.Context, client *kube.Client, c config.Cluster) []finding.Finding {
	return judge(ctx, client, c, true)
}

// PoliciesInPlace is Confined for an administrator's client, which can try no write as amiferry.
func PoliciesInPlace(ctx context.Context, admin *kube.Client, c config.Cluster) []finding.Finding {
	return judge(ctx, admin, c, false)
}

func judge(ctx context.Context, client *kube.Client, c config.Cluster, asAmiferry bool) []finding.Finding {
	has, err := featuresOf(ctx, client, fleet.Rights(c))
	if err != nil {
		return []finding.Finding{finding.FromError(policiesObject, err)}
	}
	n, rights := confinementOf(c, has), fleet.Rights(c)
	var groups []string
	if !asAmiferry {
		groups = []string{n.who.Group}
	}
	var f finding.Finding
	held, _, err := review(ctx, client, groups, n.narrowed())
	if err == nil {
		if len(held) == 0 && !slices.ContainsFunc(n.limits, func(l admission.Limit) bool { return granting(rights, l) >= 0 }) {
			return nil
		}
		f, err = n.judge(ctx, client, rights, groups)
	}
	if err != nil {
		f = finding.FromError("", err)
	}
	f.Object = policiesObject
	return []finding.Finding{f}
}

// judge asks about the rights of the groups, or with none about those of the client, which then signs in as amiferry.
func (n confinement) judge(ctx context.Context, client *kube.Client, rights []kube.Right, groups []string) (finding.Finding, error) {
	asAmiferry := groups == nil
	unconfined := func(state finding.State, next, format string, args ...any) finding.Finding {
		return finding.Finding{Reason: finding.Unconfined, State: state, Next: next, Message: fmt.Sprintf(format, args...)}
	}
	if served, err := n.served(ctx, client); !served {
		return unconfined(finding.Warning, "Once it runs Kubernetes 1.30 or later, run:\namiferry connect",
			"The cluster serves no admission policies, so amiferry's rights reach every field of the objects that it may write."), err
	}
	if asAmiferry {
		if user, covered, err := n.covers(ctx, client); !covered {
			return unconfined(finding.Warning, "Give amiferry its own identity with:\namiferry connect",
				"amiferry signs in as %s, to whom its admission policies do not apply.", user), err
		}
	}
	if wrong, err := n.wrong(ctx, client); err != nil || len(wrong) > 0 {
		return unconfined(finding.Attention, "amiferry connect",
			"These admission policies or their bindings are missing, changed or unreadable: %s.", strings.Join(wrong, ", ")), err
	}
	if held, _, err := review(ctx, client, groups, n.bypasses()); err != nil || len(held) > 0 {
		return unconfined(finding.Attention, "Take away the role binding or EKS access policy that grants this. It is not one of amiferry's.",
			"amiferry's identity has rights that no admission policy limits: %s.", strings.Join(held, ", ")), err
	}
	ok := finding.Finding{Reason: finding.CheckPassed, State: finding.OK, Message: "The admission policies are in place. No write was tried against them."}
	if !asAmiferry {
		return ok, nil
	}
	for _, l := range n.limits {
		i := granting(rights, l)
		if i < 0 || l.Verb != admission.Patch {
			continue
		}
		switch got, err := probe(ctx, client, l, rights[i].Name); {
		case err != nil, got == admitted:
			return unconfined(finding.Attention, "Check that the API server's admission plugin ValidatingAdmissionPolicy is on.",
				"The policy %s is in place, but the cluster admitted a dry run that it forbids.", l.PolicyName()), err
		case got == denied:
			ok.Message = "The admission policies are in place, and refused a dry run that they forbid."
		}
	}
	return ok, nil
}

// granting is the index of the right that a limit narrows, or -1.
func granting(rights []kube.Right, l admission.Limit) int {
	return slices.IndexFunc(rights, func(r kube.Right) bool { return r.Resource == l.Resource && slices.Contains(r.Verbs, string(l.Verb)) })
}

// covers asks the cluster who a client is, and reports whether the policies apply to it.
func (n confinement) covers(ctx context.Context, client *kube.Client) (user string, covered bool, err error) {
	reviews := kube.Resource{Group: "authentication.k8s.io", Version: "v1", Plural: "selfsubjectreviews"}
	var answer struct {
		Status struct {
			UserInfo struct {
				Username string
				Groups   []string
			}
		}
	}
	err = client.Create(ctx, reviews, newHeader(reviews, "SelfSubjectReview", ""), &answer)
	me := answer.Status.UserInfo
	return me.Username, err == nil && n.who.Is(me.Username, me.Groups), err
}

// wrong names the policies that the cluster does not have as install writes them.
func (n confinement) wrong(ctx context.Context, client *kube.Client) (names []string, err error) {
	for _, o := range n.objects {
		same, err := o.matches(ctx, client)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if !same {
			names = append(names, o.Metadata.Name)
		}
	}
	return distinct(names), nil
}

// distinct names a policy and its binding once. They stand side by side.
func distinct(names []string) []string { return slices.Compact(names) }

// answer is what a probe shows of a policy.
type answer int

const (
	// untried means that there is no object, or that something else refused the write first.
	untried answer = iota
	denied
	admitted
)

// probe asks, as a dry run, for a label that is not amiferry's on the named object, or else on any.
func probe(ctx context.Context, client *kube.Client, l admission.Limit, name string) (_ answer, err error) {
	if name == "" {
		if name, err = client.FirstName(ctx, l.Resource); apierrors.IsNotFound(err) { // an older version of its API is served
			return untried, nil
		} else if name == "" {
			return untried, err
		}
	}
	type labels = map[string]string
	switch err := client.TryPatch(ctx, l.Resource, name, map[string]map[string]labels{"metadata": {"labels": {"amiferry-dry-run": "true"}}}); {
	case err == nil:
		return admitted, nil
	case l.Refused(err):
		return denied, nil
	case apierrors.IsNotFound(err), finding.Is(err, finding.WriteRefused):
		return untried, nil
	default:
		return untried, err
	}
}
