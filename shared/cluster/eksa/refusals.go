package eksa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// refusal says who refuses a change, and what to do then.
type refusal struct {
	state      finding.State
	text, next string
}

const putBack = "Put the old value back."

var (
	always = refusal{finding.Attention, "is immutable, so EKS Anywhere refuses the edit", putBack}
	// onExistingNodes is for a value that a new group may have.
	onExistingNodes = refusal{finding.Attention, always.text, putBack + " For workers, add a new group with the new value, then remove the old group."}
	refusedByCLI    = refusal{finding.Attention, "is immutable for eksctl anywhere, which refuses the edit; the API server does not check it", putBack}
	// exceptByCLI is a warning, as eksctl anywhere is the usual way to apply a file.
	exceptByCLI      = refusal{finding.Warning, "may be changed only by eksctl anywhere; the API server refuses it from kubectl or GitOps", "Apply the file with eksctl anywhere upgrade cluster."}
	withoutUpgrade   = refusal{finding.Attention, "may be changed only by eksctl anywhere, and only together with kubernetesVersion", "Change it with the next Kubernetes upgrade."}
	beforeAffinities = refusal{finding.Attention, "is immutable before EKS Anywhere v0.25.0", onExistingNodes.next}
)

// fixedField is a field that cannot be changed on an object or group that exists.
type fixedField struct {
	// name is its path within the part.
	name    string
	refusal refusal
	on      watch
}

func fixed(p part, path string, r refusal) fixedField {
	return fixedField{path, r, changeOf(p.at(path))}
}

func (f fixedField) when(test func(pair) bool) fixedField {
	f.on = f.on.when(test)
	return f
}

func (f fixedField) by(key func(layout, group) string) fixedField {
	f.on = by(f.on.fields, key)
	return f
}

var fixedFields = []fixedField{
	fixed(inCluster, "spec.managementCluster", always).by(func(l layout, _ group) string { return l.managedBy() }),
	fixed(inCluster, "spec.datacenterRef", always),
	{"endpoint", always, changeOf(inControlPlane("endpoint"))},
	fixed(inCluster, "spec.clusterNetwork.pods", always),
	fixed(inCluster, "spec.clusterNetwork.services", always),
	fixed(inCluster, "spec.clusterNetwork.dns", always),
	fixed(inCluster, "spec.clusterNetwork.nodes", always),
	fixed(inCluster, "spec.proxyConfiguration", always),
	fixed(inGroup, "labels", onExistingNodes),
	fixed(inGroup, "taints", onExistingNodes),
	{"the AWSIamConfig in spec.identityProviderRefs", always, watch{inCluster.at(), func(p pair) bool { return setAndDiffer(p.before.iamName(), p.after.iamName()) }}},
	fixed(inCluster, "spec.gitOpsRef", always).when(func(p pair) bool { return !p.before.selfManaged() }),
	fixed(inCluster, "spec.externalEtcdConfiguration", always).by(func(l layout, _ group) string { return fmt.Sprint(l.Spec.Etcd != nil) }),

	{"the choice of CNI in spec.clusterNetwork", refusedByCLI, watch{inCluster.at("spec.clusterNetwork.cni"), func(p pair) bool { return setAndDiffer(p.before.cni(), p.after.cni()) }}},
	fixed(inGroup, "machineGroupRef", refusedByCLI).by(func(_ layout, g group) string { return g.MachineConfig.Name }),
	fixed(inIAM, "spec", refusedByCLI),
	fixed(inCluster, "spec.gitOpsRef", refusedByCLI).when(func(p pair) bool { return p.before.selfManaged() && p.before.Spec.GitOps.Name != "" }),

	fixed(inDatacenter, "spec.tinkerbellIP", always),
	fixed(inDatacenter, "spec.skipLoadBalancerDeployment", exceptByCLI),
	fixed(inDatacenter, "spec.hookImagesURLPath", exceptByCLI).when(pair.upgrades),
	fixed(inDatacenter, "spec.hookImagesURLPath", withoutUpgrade).when(func(p pair) bool { return !p.upgrades() }),

	fixed(inMachineConfig, "spec.osFamily", always).by(func(_ layout, g group) string { return g.config.osFamily() }),
	{"spec.users (their number, and the first one's name, number of keys and first key)", onExistingNodes,
		by(users, func(_ layout, g group) login { return g.config.login() }).when(func(p pair) bool { return !p.keyOnOneSide() })},
	fixed(inMachineConfig, "spec.hardwareSelector", beforeAffinities).when(func(p pair) bool { return p.after.predatesAffinity() }),
}

func (p pair) upgrades() bool {
	return p.before.Spec.KubernetesVersion != p.after.Spec.KubernetesVersion
}

// refusals applies the rules on what an edit may change.
func (p pair) refusals() []finding.Finding {
	var found []finding.Finding
	for _, f := range fixedFields {
		if part := f.on.fields.part; p.existed(part) && f.on.hit(p) {
			where := p.after.spec(p.now, part)
			found = append(found, note(f.refusal.state, finding.FieldImmutable, where.object, f.refusal.next, "%s%s %s", where.prefix, f.name, f.refusal.text))
		}
	}
	for _, rule := range skewRules {
		if fault := rule.fault(p); fault != "" {
			found = append(found, attention(finding.BareMetalVersionSkew, p.after.id(), rule.next, "%s", fault))
		}
	}
	return found
}

// login is what is immutable of a machine config's users. Only the first user
// and key reach the machines.
type login struct {
	users, keys int
	name, key   string
}

// login applies eksctl anywhere's defaults.
func (m tinkerbellConfig) login() login {
	l := login{users: max(len(m.Spec.Users), 1), keys: 1, name: "ec2-user"}
	if len(m.Spec.Users) > 0 {
		user := m.Spec.Users[0]
		l.name, l.keys = user.Name, max(len(user.Keys), 1)
		if len(user.Keys) > 0 {
			l.key = bareKey(user.Keys[0])
		}
	}
	return l
}

// bareKey drops a key's options and comment, as EKS Anywhere does. The key
// itself starts with the length of its type's name, which is AAAA in base64.
func bareKey(line string) string {
	words := strings.Fields(line)
	if i := slices.IndexFunc(words, func(w string) bool { return strings.HasPrefix(w, "AAAA") }); i >= 0 {
		return words[i]
	}
	return strings.Join(words[:min(len(words), 2)], " ")
}
