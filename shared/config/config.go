// Package config reads and checks amiferry.yaml. With the CDK construct, it is
// the only Go API that amiferry offers to other programs.
package config

import (
	"cmp"
	"slices"

	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/image"
)

// Config is amiferry.yaml. The doc tags become the reference and the schema.
type Config struct {
	Version       int       `json:"version" doc:"The format's version. Only 1 exists, and it is the default."`
	StackName     string    `json:"stackName,omitempty" doc:"The CloudFormation stack's name. Default: amiferry."`
	Region        string    `json:"region,omitempty" doc:"Where the stack lives. Default: the CDK environment's region."`
	Hub           string    `json:"hub,omitempty" doc:"The id of the stack's account. If set, the CLI and cdk refuse the credentials of any other. Default: the account of your credentials."`
	Trail         *bool     `json:"trail,omitempty" doc:"Failed-launch events need a CloudTrail trail. true creates one, false says that one exists. Unset, synth warns."`
	Notify        Notify    `json:"notify,omitzero" doc:"Where notifications go."`
	AllowedOwners []string  `json:"allowedOwners,omitempty" doc:"If it lists any, images of other accounts are never copied."`
	Copies        Copies    `json:"copies,omitzero" doc:"How copies are made."`
	Network       *Network  `json:"network,omitempty" doc:"Runs reconcile in a VPC, for private API servers. It serves each cluster that has no network of its own."`
	Accounts      []Account `json:"accounts,omitempty" doc:"Settings for member accounts. An account that a cluster or mirror names needs no entry."`
	Deny          []string  `json:"deny,omitempty" doc:"Releases that no cluster and no mirror may use, in the forms that their own deny takes."`
	Clusters      []Cluster `json:"clusters,omitempty" doc:"The clusters to look after."`
	Mirrors       []Mirror  `json:"mirrors,omitempty" doc:"Upstream images to keep copies of. A cluster's own stream needs no mirror."`
}

// Notify says where notifications go.
type Notify struct {
	Emails           []string      `json:"emails,omitempty" doc:"Addresses to subscribe. Each must confirm once."`
	TopicArn         string        `json:"topicArn,omitempty" doc:"An existing SNS topic to use, in the stack's region."`
	Slack            bool          `json:"slack,omitempty" doc:"Adds a second topic, in the format that Amazon Q Developer in chat applications shows."`
	Paging           bool          `json:"paging,omitempty" doc:"Adds a topic for a pager, with alarms for a cluster that cannot add nodes and for amiferry's own silence."`
	LogRetentionDays RetentionDays `json:"logRetentionDays,omitempty" doc:"How many days the functions' logs are kept: a period that CloudWatch Logs offers, such as 7, 90 or 365. Default: 30."`
}

// Copies says how copies are made.
type Copies struct {
	Encrypted      *bool             `json:"encrypted,omitempty" doc:"Encrypt copies. Default: true."`
	KMSKeys        map[string]string `json:"kmsKeys,omitempty" doc:"A KMS key id, alias or ARN for each region. Other regions use the account's default EBS key."`
	Tags           map[string]string `json:"tags,omitempty" doc:"Up to 30 more tags for each copy and its snapshots."`
	SourceTags     []string          `json:"sourceTags,omitempty" doc:"Keys of your own source image's tags that its copies and their snapshots get too, such as a build's commit. With tags, up to 30."`
	CompleteWithin Duration          `json:"completeWithin,omitempty" doc:"Pay for a time-based copy: 15m to 48h, in steps of 15m."`
}

// Key names the encryption of copies in a region: "none", "default" or a KMS key.
func (c Copies) Key(region string) string {
	if !orTrue(c.Encrypted) {
		return image.KeyNone
	}
	return cmp.Or(c.KMSKeys[region], image.KeyDefault)
}

// Kind is a cluster's platform.
type Kind string

// The platforms.
const (
	OKD         Kind = "okd"
	Kops        Kind = "kops"
	EKSAnywhere Kind = "eks-anywhere"
	Karpenter   Kind = "karpenter"
	EKS         Kind = "eks"
)

// Mode says how far amiferry may go in a cluster.
type Mode string

// The modes, from the most careful.
const (
	Report  Mode = "report"
	Propose Mode = "propose"
	Repair  Mode = "repair"
	Follow  Mode = "follow"
)

// Writes reports whether the mode changes the cluster.
func (m Mode) Writes() bool { return m != Report && m != Propose }

// Cluster is one cluster to look after.
type Cluster struct {
	Name                 string            `json:"name" required:"true" doc:"The name in findings and in --cluster. For kops, the cluster's own name."`
	Kind                 Kind              `json:"kind,omitempty" doc:"The platform. Default: okd."`
	Region               string            `json:"region,omitempty" doc:"The cluster's AWS region. Default: the top-level region. EKS Anywhere has none."`
	Account              string            `json:"account,omitempty" doc:"The id of the cluster's AWS account. Default: the stack's own."`
	Network              *Network          `json:"network,omitempty" doc:"The VPC, in the stack's account and region, from which its API server can be reached. Default: the top-level network."`
	EKSCluster           string            `json:"eksCluster,omitempty" doc:"For eks and karpenter: the cluster's name in EKS. amiferry then signs in with its role, in place of a kubeconfigSecret."`
	KubeconfigSecret     string            `json:"kubeconfigSecret,omitempty" doc:"The name or ARN of the secret with the kubeconfig. The stack reads it and never owns it. kops needs one only to vouch for a release, or to prune beside Karpenter."`
	Mode                 Mode              `json:"mode,omitempty" enum:"report,propose,repair,follow" doc:"report only tells; propose also copies; repair also patches broken sets; follow, the default, also moves sets to new releases. eks and karpenter have no repair, and their default is propose."`
	OptOutOnRevert       *bool             `json:"optOutOnRevert,omitempty" doc:"Take a set out of the MCO's boot image updates once the MCO undoes a repair. Default: true."`
	DeleteFailedMachines *bool             `json:"deleteFailedMachines,omitempty" doc:"Delete Machines that failed or froze on an earlier image and have no living instance. Default: true."`
	RollbackOnFailure    *bool             `json:"rollbackOnFailure,omitempty" doc:"Return the sets and classes that amiferry moved to a new image if that image gives no node. Default: true."`
	Canary               *bool             `json:"canary,omitempty" doc:"Before a working set or class moves to an image, boot one spare node from it, wait until that is Ready, and delete it. In propose mode, true holds the proposal until then. Default: true in follow mode."`
	After                []string          `json:"after,omitempty" doc:"Move to a release only once each of these clusters has had a Ready node from it, and has not given it up."`
	Bake                 Duration          `json:"bake,omitempty" doc:"How long each cluster in after must have run a release, on working nodes and out of ALARM."`
	Alarms               []string          `json:"alarms,omitempty" doc:"CloudWatch alarms in the cluster's account and region. While one is in ALARM, nothing advances there, and the cluster vouches for nothing."`
	Window               *Window           `json:"window,omitempty" doc:"Move working sets only at these times. Repairs are made at any time."`
	Publish              map[string]string `json:"publish,omitempty" doc:"For each mirror, a path. Once the cluster's gates let a release through, its id is written to the SSM parameter <path>/<architecture>, in any mode but report."`
	MaxAge               Duration          `json:"maxAge,omitempty" doc:"Warn if a node's boot image is older than this, such as 90d."`
	ControlPlane         bool              `json:"controlPlane,omitempty" doc:"Also repair the ControlPlaneMachineSet, where that replaces no machine."`
	Lifecycle
}

// HasCredential reports whether the config says how to sign in to the cluster's API server.
func (c Cluster) HasCredential() bool { return c.KubeconfigSecret != "" || c.EKSCluster != "" }

// OptsOut applies the default to OptOutOnRevert.
func (c Cluster) OptsOut() bool { return orTrue(c.OptOutOnRevert) }

// DeletesFailedMachines applies the default to DeleteFailedMachines.
func (c Cluster) DeletesFailedMachines() bool { return orTrue(c.DeleteFailedMachines) }

// RollsBack applies the default to RollbackOnFailure.
func (c Cluster) RollsBack() bool { return orTrue(c.RollbackOnFailure) }

// BootsCanary applies the default to Canary.
func (c Cluster) BootsCanary() bool {
	if c.Canary == nil {
		return kind.Of(c.Kind).Advances() && cmp.Or(c.Mode, Follow) == Follow
	}
	return *c.Canary
}

// Gated reports whether the config asks for a gate. The default canary does not count.
func (c Cluster) Gated() bool {
	return c.Canary != nil && *c.Canary || len(c.After) > 0 || c.Window != nil || c.Bake > 0 || len(c.Alarms) > 0
}

// Lifecycle holds the keys that clusters and mirrors share. A cluster tag adds to the doc tag for clusters alone.
type Lifecycle struct {
	Soak  Duration `json:"soak,omitempty" doc:"How long a copy must have existed before it is followed or published." cluster:"For eks and karpenter, how long since a release was made and recommended."`
	Deny  []string `json:"deny,omitempty" doc:"Releases that are never written or published: LINE@VERSION, a version alone, or an image's id, which covers only its own architecture."`
	Prune *Prune   `json:"prune,omitempty" doc:"Delete old copies that nothing uses, once a day."`
}

// Denies reports whether any of the ids is denied.
func (l Lifecycle) Denies(ids ...string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(l.Deny, id) })
}

// Prune says which unused copies stay all the same.
type Prune struct {
	Keep      int      `json:"keep,omitempty" doc:"Keep this many of the newest releases, for each region and architecture."`
	OlderThan Duration `json:"olderThan,omitempty" doc:"Keep copies younger than this."`
}

// Mirror keeps copies of an upstream image.
type Mirror struct {
	Name      string   `json:"name" required:"true" doc:"The name in findings and in tags."`
	Source    Source   `json:"source" required:"true" doc:"Exactly one of: stream; owner and name; ssmParameter."`
	Regions   []string `json:"regions,omitempty" doc:"Where to keep copies. Optional only with azure."`
	Accounts  []string `json:"accounts,omitempty" doc:"The ids of all the accounts that each get their own copies. Default: the stack's own."`
	ShareWith []string `json:"shareWith,omitempty" doc:"Account ids, organization ARNs and organizational unit ARNs that may launch the copies."`
	Publish   string   `json:"publish,omitempty" doc:"Write the copy's id to the SSM parameter <publish>/<architecture> in each region."`
	Azure     *Azure   `json:"azure,omitempty" doc:"Also stage each release's VHD in Azure. Stream sources only."`
	Lifecycle
}

// Source is where a mirror's images come from.
type Source struct {
	Stream        string       `json:"stream,omitempty" doc:"The https URL of a CoreOS stream document."`
	Owner         string       `json:"owner,omitempty" doc:"The account that owns the images, or self, or amazon."`
	Name          string       `json:"name,omitempty" doc:"The images' name, with * and ? as wildcards."`
	SSMParameter  string       `json:"ssmParameter,omitempty" doc:"An SSM parameter that holds an image id."`
	Region        string       `json:"region,omitempty" doc:"The region of the images or the parameter."`
	Architectures []image.Arch `json:"architectures,omitempty" enum:"x86_64,arm64,amd64,aarch64" doc:"Default: all that the source has."`
}

// Wants reports whether the source covers an architecture.
func (s Source) Wants(arch image.Arch) bool {
	return len(s.Architectures) == 0 || slices.Contains(s.Architectures, arch)
}

// Azure says where a mirror stages VHDs.
type Azure struct {
	Container         string `json:"container" required:"true" doc:"The URL of a blob container, with no SAS."`
	CredentialsSecret string `json:"credentialsSecret" required:"true" doc:"The name or ARN of the secret with the Azure credentials."`
}

func orTrue(b *bool) bool { return b == nil || *b }
