package connect

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// policiesObject names all of a cluster's policies in a finding.
	policiesObject = "admission/amiferry"
	// readerName is the role with which doctor reads them.
	readerName = "amiferry-policies"
)

// policyObject is a ValidatingAdmissionPolicy or its binding.
type policyObject struct {
	header
	Spec admission.Spec `json:"spec"`
}

// confinement holds amiferry's identity in one cluster to its platform's limits.
// It is the same in every mode, so that no change of mode leaves a right unguarded.
type confinement struct {
	who     admission.Subject
	limits  []admission.Limit
	objects []policyObject
	reader  []object
}

func confinementOf(c config.Cluster, has features) confinement {
	n, subject := confinement{who: admission.Subject{User: User}, limits: has.limits(fleet.Limits(c))}, accountSubject
	if c.EKSCluster != "" {
		n.who, subject = admission.Subject{Group: eks.Group}, groupSubject
	}
	var reads []kube.Right
	for _, l := range n.limits {
		policy, binding := l.Specs(n.who)
		n.objects = append(n.objects,
			policyObject{newHeader(admission.Policies, "ValidatingAdmissionPolicy", l.PolicyName()), policy},
			policyObject{newHeader(admission.Bindings, "ValidatingAdmissionPolicyBinding", l.PolicyName()), binding})
	}
	for _, o := range n.objects {
		reads = append(reads, kube.Right{Resource: o.resource, Name: o.Metadata.Name, Verbs: []string{"get"}})
	}
	n.reader = roles(readerName, reads, subject)
	return n
}

// PolicyManifests is the admission policies that Connect installs, as YAML to put below the RBAC. It may be empty.
func PolicyManifests(c config.Cluster) ([]byte, error) {
	return confinementOf(c, features{}).manifests()
}

func (n confinement) manifests() ([]byte, error) {
	if len(n.limits) == 0 {
		return nil, nil
	}
	policies, err := asYAML(n.objects)
	if err != nil {
		return nil, err
	}
	reader, err := asYAML(n.reader)
	const note = "---\n# The rest limits what those rights can write. Leave it out before Kubernetes 1.30.\n"
	return []byte(note + string(policies) + "---\n" + string(reader)), err
}

// install makes the cluster's policies as they should be, if it serves them. It comes
// before the rights are granted, so that a failure grants nothing.
func (n confinement) install(ctx context.Context, admin *kube.Client) (changes []finding.Finding, err error) {
	if served, err := n.served(ctx, admin); !served {
		return nil, err
	}
	var written []string
	for _, o := range n.objects {
		same, err := o.matches(ctx, admin)
		switch {
		case same:
			continue
		case apierrors.IsNotFound(err):
			err = admin.Apply(ctx, o.resource, o.Metadata.Name, o)
		case err == nil:
			err = admin.ReplaceSpec(ctx, o.resource, o.Metadata.Name, o.Spec)
		}
		if err != nil {
			return installed(written), asAdmin(err)
		}
		written = append(written, o.Metadata.Name)
	}
	// The reader's role is part of the same news.
	readable, err := grant(ctx, admin, n.reader)
	if len(written) == 0 {
		return readable, err
	}
	return installed(written), err
}

func installed(names []string) []finding.Finding {
	if len(names) == 0 {
		return nil
	}
	return []finding.Finding{{
		Object: policiesObject, Reason: finding.RightsChanged, State: finding.Changed,
		Message: "Wrote the admission policies that limit what amiferry can write: " + strings.Join(distinct(names), ", ") + ".",
	}}
}

// remove undoes install. It comes after the rights are gone.
func (n confinement) remove(ctx context.Context, admin *kube.Client) error {
	if err := withdraw(ctx, admin, n.reader); err != nil {
		return err
	}
	return withdraw(ctx, admin, n.objects)
}

func (n confinement) served(ctx context.Context, c *kube.Client) (bool, error) {
	if len(n.limits) == 0 {
		return false, nil
	}
	return c.Serves(ctx, admission.Policies)
}

// matches reports whether the cluster's version of o has the same spec.
func (o policyObject) matches(ctx context.Context, c *kube.Client) (bool, error) {
	live, err := kube.Get[policyObject](ctx, c, o.resource, o.Metadata.Name)
	return err == nil && equality.Semantic.DeepEqual(live.Spec, o.Spec), err
}
