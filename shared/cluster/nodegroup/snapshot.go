package nodegroup

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/deny"
)

// snapshot is all that a plan is made from.
type snapshot struct {
	record
	ledgerErr error
	settings  config.Cluster
	gates     cluster.Gates
	scope     rollout.Scope
	now       time.Time
	groups    []*group
	earlier   []rollout.Report
	classes   rollout.Siblings
	sources   map[sourceKey]*eksami.Catalog
	// versions holds, by parameter, each releaseVersion that was looked up.
	versions map[string]string
	mirrored mirrorami.Catalog
}

// sourceKey names a series of images. A group may be on an earlier version of Kubernetes than its cluster.
type sourceKey struct {
	kubernetes string
	fips       bool
}

// group is a node group, and its entry in the record.
type group struct {
	*entry
	live cloud.NodeGroup
	kind eksami.AMIType
	// updates holds those that the entry has yet to take in, the oldest first.
	updates []reading
	// instances counts the running ones by image.
	instances map[string]int
	// custom is a CUSTOM group's image, if it exists, and origin the release that it holds.
	custom image.Image
	origin deny.Source
	// pin has the mirror that it belongs to, if any, and pinErr says why it follows none.
	pin    mirrorami.Pin
	pinErr error
}

// reading is an update, and the scaling activity that shows a lack of capacity or quota during it.
type reading struct {
	cloud.GroupUpdate
	shortage string
}

func (g *group) ref() string       { return Prefix + g.live.Name }
func (g *group) isCustom() bool    { return g.live.AMIType == "CUSTOM" }
func (g *group) source() sourceKey { return sourceKey{g.live.Kubernetes, g.kind.FIPS} }
func (g *group) updating() bool    { return g.Last.running() || g.live.Status == cloud.GroupUpdating }

// leaving reports whether an update is taking it to another release. One of its config or its launch template does not.
func (g *group) leaving() bool {
	to := g.kind.Alias(g.Last.Release)
	return g.Last.running() && to != "" && to != g.alias()
}

// heading is the release that amiferry is updating it to, or else the one that it has.
func (g *group) heading() string {
	if g.Last.Own && g.Last.running() {
		return g.Last.Release
	}
	return g.live.Release
}

// alias is the release that it has, or "" if amiferry does not follow its kind of image.
func (g *group) alias() eksami.Alias { return g.kind.Alias(g.live.Release) }

// release is the one that it has, as clusters compare it. It has no Version if the group follows no source.
func (g *group) release() rollout.Release {
	if g.pin.Line != nil {
		return g.pin.Line.Build(g.pin.Oldest).On(g.pin.Archs[0])
	}
	return g.kind.Release(g.alias())
}

// releaseOf is release for another of a group's values.
func (s *snapshot) releaseOf(g *group, value string) rollout.Release {
	if pin, _ := s.mirrored.Pin(value); pin.Line != nil {
		return pin.Line.Build(pin.Oldest).On(pin.Archs[0])
	}
	return g.kind.Release(g.kind.Alias(value))
}

// newer orders the versions of its line's releases.
func (g *group) newer(a, than string) bool {
	if g.pin.Line != nil {
		return g.pin.Line.Newer(a, than)
	}
	return eksami.Newer(a, than)
}

// isHeldBy reports whether a failure is of a release that it has or could move to.
func (g *group) isHeldBy(f failure) bool {
	own := g.release()
	if f.Of.Line != own.Line { // a CUSTOM group may have tried a mirror that it does not follow yet
		return f.Failure.Pool == g.live.Name
	}
	return f.Of.Arch == own.Arch && !g.newer(own.Version, f.Of.Version)
}

// partlyOn is the release of an update that has reached only some of its nodes, unless that is its heading.
func (s *snapshot) partlyOn(g *group) eksami.Alias {
	if to := g.kind.Alias(g.Last.Release); to != "" && g.Last.Release != g.heading() && (g.Last.running() || g.instances[s.image(g, to).ID] > 0) {
		return to
	}
	return ""
}

// token is the same for every try at one update, and differs once that has shown up.
func (g *group) token() string { return "amiferry-" + digest(g.live.ARN, g.Last.ID, g.Intent.Release) }

// Named implements rollout.Named.
func (g *group) Named() (name, skip string) {
	if rollout.Ignored(g.live.Tags) {
		skip = g.live.Name + " has the tag " + rollout.AnnotationIgnore + ", so it is neither checked nor changed."
	} else if g.live.Status == cloud.GroupDeleting {
		skip = g.live.Name + " is being deleted."
	}
	return g.live.Name, skip
}

// controllers would put an old release back at once. Terraform and eksctl act only when they are run.
var controllers = []struct{ name, tag string }{
	{"Cluster API", "sigs.k8s.io/cluster-api-provider-aws/cluster/"}, {"Crossplane", "crossplane-kind"}, {"ACK", "services.k8s.aws/controller-version"},
}

func (g *group) object() rollout.Object {
	// Like a revert, a refusal for want of rights leaves the group to a person until it is adopted again.
	o := rollout.Object{
		Name: g.ref(), Ref: g.ref(), Effect: rollout.ReplacesNodes, Marks: g.Marks.Marks,
		Marked: !codec.Equal(g.Marks.Marks, rollout.Marks{}), Reverted: g.Marks.Reverted != "" || g.LacksRights,
	}
	for _, c := range controllers {
		for key := range g.live.Tags {
			if strings.HasPrefix(key, c.tag) {
				o.Owner = c.name
			}
		}
	}
	return o
}

func (s *snapshot) catalog(g *group) *eksami.Catalog { return s.sources[g.source()] }

func (s *snapshot) recommended(g *group) eksami.Recommendations {
	return s.catalog(g).Recommended[g.kind.Family]
}

// image has no ID if the release has none for the group, or has not been looked up.
func (s *snapshot) image(g *group, a eksami.Alias) image.Image {
	return s.catalog(g).Images[a][g.kind.Variant]
}

// launches is the id of the image that a group's new instances get, or "".
func (s *snapshot) launches(g *group) string {
	if g.alias() == "" {
		return g.custom.ID
	}
	return s.image(g, g.alias()).ID
}

func (s *snapshot) policy(g *group) eksami.Policy {
	return eksami.Policy{Lifecycle: s.settings.Lifecycle, Now: s.now, Expedited: s.scope.Controls.Releases(control.Expedite), Variants: []eksami.Variant{g.kind.Variant}}
}

func (s *snapshot) failureOf(r rollout.Release) (f rollout.Failure) {
	if i := slices.IndexFunc(s.Failed, func(f failure) bool { return f.Of.AnyVariant() == r.AnyVariant() }); i >= 0 {
		f = s.Failed[i].Failure
	}
	return f
}

// rejected reports whether a release has failed, is denied or was recalled.
func (s *snapshot) rejected(g *group, version string) bool {
	if s.failureOf(rollout.Release{Line: g.release().Line, Version: version, Arch: g.release().Arch}).Reason != "" {
		return true
	} else if line := g.pin.Line; line != nil {
		return line.Rejects(s.mirrorPolicy(g), line.Build(version))
	}
	return s.policy(g).Denies(eksami.Alias(version)) || s.recommended(g).Recalled(eksami.Alias(version))
}

// doubt says why a failure or a recall may be unknown.
func (s *snapshot) doubt() error {
	err := s.ledgerErr
	for _, g := range s.groups {
		if c := s.catalog(g); c != nil {
			err = cmp.Or(err, c.LedgerErr)
		}
	}
	return err
}

// aws is a command of the AWS CLI about a group.
func (s *snapshot) aws(verb, clusterFlag, group string) string {
	return finding.Command("aws", "eks", verb, clusterFlag, s.settings.EKSCluster, "--nodegroup-name", group, "--region", s.settings.Region)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// workers counts the instances by image. Only those on their group's release are known to be Ready.
func (s *snapshot) workers() []cluster.Workers {
	counts := map[cluster.Workers]int{}
	for _, g := range s.groups {
		for id, n := range g.instances {
			w := cluster.Workers{Image: image.Ref{Region: s.settings.Region, ID: id}}
			if g.release().Version != "" && s.launches(g) == id {
				w.Release, w.Ready = g.release(), s.works(g)
			}
			counts[w] += n
		}
	}
	return cluster.Tally(counts)
}
