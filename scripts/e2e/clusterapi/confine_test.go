//go:build e2e

package clusterapi

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// The outcomes of a write, besides the name of the policy that refuses it.
const (
	allowed = ""
	noRight = "RBAC"
)

func wantOutcome(t *testing.T, what string, err error, want string) {
	t.Helper()
	met := err == nil
	if want == noRight {
		met = apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ")
	} else if want != allowed {
		met = admission.Limit{Name: want}.Refused(err) && !strings.Contains(err.Error(), "resulted in error")
	}
	if !met {
		t.Errorf("%s: got %v, want the outcome %q", what, err, want)
	}
}

// confined makes writes of its own with the token that connect has stored.
type confined struct {
	*cluster
	amiferry *kube.Client
}

func TestConfined(t *testing.T) {
	t.Parallel()
	c := confined{cluster: start(t)}
	c.ec2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: region, ID: joins}}})
	c.create(capisim.Templates, "AWSMachineTemplate", "{name: workers}", installersTemplate)
	c.addTwinless(capisim.Set{Name: "stuck", Template: "workers", Labels: map[string]string{"team": "a"}})
	c.addTwinless(capisim.Set{Name: "working", AMI: joins})

	stored, err := clientcmd.RESTConfigFromKubeConfig([]byte(*c.connect().gateway.secret.Load()))
	c.must(err)
	stored.Host, stored.CAData = c.api.Admin.Host, c.api.Admin.CAData
	c.amiferry, err = kube.New(stored)
	c.must(err)
	c.awaitStuck("stuck")
	c.awaitNodes("working")

	c.patchSets()
	c.createTemplates()
	c.deleteObjects()
	c.useOtherRights()
}

func (c confined) patchSets() {
	const refused = "cluster-api-machinesets"
	inMachine := func(fields string) string { return "spec: {template: {spec: {" + fields + "}}}" }
	for name, tc := range map[string]struct{ patch, want string }{
		"another template":         {inMachine("infrastructureRef: {name: working}"), allowed},
		"marks":                    {"metadata: {annotations: {amiferry/applied: ami-2}}", allowed},
		"replicas":                 {"spec: {replicas: 0}", refused},
		"user data":                {inMachine("bootstrap: {dataSecretName: master-user-data}"), refused},
		"another kind of template": {inMachine("infrastructureRef: {kind: OtherMachineTemplate}"), refused},
		"a template and a zone":    {inMachine("infrastructureRef: {name: working}, failureDomain: eu-west-1b"), refused},
		"a Machine's label":        {"spec: {template: {metadata: {labels: {cluster.x-k8s.io/control-plane: ''}}}}", refused},
		"another's label":          {"metadata: {labels: {team: b}}", refused},
		"a pause":                  {"metadata: {annotations: {cluster.x-k8s.io/paused: ''}}", refused},
		"no finalizer":             {"metadata: {finalizers: null}", refused},
	} {
		patch := object("%s", tc.patch)
		wantOutcome(c.t, name, c.amiferry.TryPatch(c.t.Context(), capisim.MachineSets, "stuck", patch), tc.want)
		c.must(c.Client.TryPatch(c.t.Context(), capisim.MachineSets, "stuck", patch)) // nobody else is held back
	}
}

func (c confined) createTemplates() {
	const name, shape, difference = "amiferry-stuck-0123456789", "template", "template-copy"
	inMachine := func(fields string) string { return "spec: {template: {spec: {" + fields + "}}}" }
	copied := manifest(capisim.Templates, "AWSMachineTemplate",
		"{name: "+name+", labels: {amiferry/copy: '0123456789'}, annotations: {amiferry/copied-from: workers}}", installersTemplate)
	create := func(patch string) error {
		template, err := jsonpatch.MergePatch(copied, object("%s", patch))
		c.must(err)
		if err = c.amiferry.Create(c.t.Context(), capisim.Templates, json.RawMessage(template), nil); err == nil {
			wantOutcome(c.t, "deleting its own copy", c.amiferry.Delete(c.t.Context(), capisim.Templates, name, nil), allowed)
		}
		return err
	}
	programs.Eventually(c.t, "the policy that reads other templates", func() error {
		if err := create(inMachine("instanceType: p5.48xlarge")); !(admission.Limit{Name: difference}).Refused(err) {
			return fmt.Errorf("got %v", err) //nolint:errorlint // it may be nil
		}
		return create("{}")
	})
	for what, tc := range map[string]struct{ patch, want string }{
		"another image":              {inMachine("ami: {id: " + joins + "}"), allowed},
		"another profile":            {inMachine("iamInstanceProfile: admin"), difference},
		"a field taken away":         {inMachine("rootVolume: null"), difference},
		"a field added":              {inMachine("publicIP: true"), difference},
		"a Machine's label":          {"spec: {template: {metadata: {labels: {team: b}}}}", difference},
		"no copy's label":            {"metadata: {labels: null}", shape},
		"no original":                {"metadata: {annotations: null}", shape},
		"another name":               {"metadata: {name: stuck-0123456789}", shape},
		"the operator's label":       {"metadata: {labels: {" + capisim.LabelOperator + ": stuck}}", shape},
		"a finalizer":                {"metadata: {finalizers: [example.com/stay]}", shape},
		"a master's profile, unseen": {"{metadata: {annotations: {amiferry/copied-from: gone}}, " + inMachine("iamInstanceProfile: demo-x7k2p-master-profile") + "}", shape},
	} {
		wantOutcome(c.t, what, create(tc.patch), tc.want)
	}
}

func (c confined) deleteObjects() {
	const refused = "cluster-api-machine-deletion"
	ctx, o := c.t.Context(), c.objects()
	// The pause keeps the controllers from adopting or launching these.
	for name, metadata := range map[string]string{
		"lone":   "",
		"master": "labels: {cluster.x-k8s.io/control-plane: ''}, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: masters, uid: u}]",
	} {
		c.create(capisim.Machines, "Machine", fmt.Sprintf("{name: %s, annotations: {%s: ''}, %s}", name, capisim.AnnotationPaused, metadata), fmt.Sprintf(
			"{clusterName: %s, bootstrap: {dataSecretName: worker-user-data}, infrastructureRef: {apiGroup: %s, kind: AWSMachine, name: %s}}", c.InfraID, capisim.AWSMachines.Group, name))
		wantOutcome(c.t, "deleting the Machine "+name, c.amiferry.Delete(ctx, capisim.Machines, name, nil), refused)
	}
	wantOutcome(c.t, "deleting a Machine with a node", c.amiferry.Delete(ctx, capisim.Machines, machinesOf(o, "working")[0].Name, nil), refused)
	wantOutcome(c.t, "deleting a stuck Machine", c.amiferry.Delete(ctx, capisim.Machines, machinesOf(o, "stuck")[0].Name, nil), allowed)
	wantOutcome(c.t, "deleting another's template", c.amiferry.Delete(ctx, capisim.Templates, "workers", nil), "template-deletion")
}

func (c confined) useOtherRights() {
	ctx, mark := c.t.Context(), object("metadata: {annotations: {amiferry/applied: ami-2}}")
	machine := machinesOf(c.objects(), "working")[0].Name
	_, secretErr := kube.Get[struct{}](ctx, c.amiferry, kube.Resource{Version: "v1", Plural: "secrets", Namespace: capisim.Namespace}, "worker-user-data")
	_, elsewhereErr := kube.List[struct{}](ctx, c.amiferry, capisim.MachineSets.In("default"))
	for what, err := range map[string]error{
		"reading the user data":          secretErr,
		"listing another namespace":      elsewhereErr,
		"patching a template":            c.amiferry.TryPatch(ctx, capisim.Templates, "workers", mark),
		"patching a Machine":             c.amiferry.TryPatch(ctx, capisim.Machines, machine, mark),
		"patching the Cluster":           c.amiferry.TryPatch(ctx, capisim.Clusters, c.InfraID, mark),
		"deleting a set":                 c.amiferry.Delete(ctx, capisim.MachineSets, "stuck", nil),
		"deleting an AWSMachine":         c.amiferry.Delete(ctx, capisim.AWSMachines, machine, nil),
		"creating a set":                 c.amiferry.Create(ctx, capisim.MachineSets, manifest(capisim.MachineSets, "MachineSet", "{name: more}", "{}"), nil),
		"creating a Cluster API Machine": c.amiferry.Create(ctx, capisim.Machines, manifest(capisim.Machines, "Machine", "{name: more}", "{}"), nil),
	} {
		wantOutcome(c.t, what, err, noRight)
	}
}
