package mirrorami

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Policy is what one object of a cluster asks of a build, at one moment. The mirror's own deny and soak apply as well.
type Policy struct {
	config.Lifecycle
	Now time.Time
	// Expedited need no soak.
	Expedited release.List
	// Archs are those that must move together.
	Archs []image.Arch
	// Kubernetes is the control plane's minor version, such as 1.34. It may be "".
	Kubernetes string
}

// Denies reports whether the cluster or the mirror denies a build, or one of its images is disabled.
func (l *Line) Denies(p Policy, b Build) bool { return b.in(p.Deny, p.Archs) || b.in(l.deny, p.Archs) }

// Rejects reports whether a build is denied or recalled, so that nothing should stay on it.
func (l *Line) Rejects(p Policy, b Build) bool { return l.Denies(p, b) || b.Recalled(p.Archs) }

// Candidates lists the builds that an advance should weigh, from the newest. Only the newest release
// is copied, so an earlier one that has no image in the region never will.
func (l *Line) Candidates(p Policy) (builds []Build) {
	for _, b := range l.Builds {
		missed := b.some(p.Archs, func(img Image) bool { return img.Here.ID == "" && !img.Coming })
		outranked := b.some(p.Archs, func(img Image) bool { return img.Outranked })
		foreign := !b.some(p.Archs, func(Image) bool { return true })
		if !b.Former && !outranked && !foreign && (!missed || len(builds) == 0) {
			builds = append(builds, b)
		}
	}
	return builds
}

// Offer has a build's ids in the order of Policy.Archs, and no value until it has them all.
func (l *Line) Offer(p Policy, b Build) rollout.Offer {
	o := rollout.Offer{Key: b.Name, Source: b.Name, Aliases: b.Aliases(), Hold: l.Hold(p, b)}
	var ids []string
	for _, arch := range p.Archs {
		o.Releases, ids = append(o.Releases, b.On(arch)), append(ids, b.ID(arch))
	}
	if !slices.Contains(ids, "") {
		o.Value = Value(ids...)
	}
	return o
}

// Value spells the ids of one object as marks and findings do.
func Value(ids ...string) string { return strings.Join(ids, ",") }

// IDs reads a Value. It is nil for anything else.
func IDs(value string) []string {
	ids := strings.Split(value, ",")
	if slices.ContainsFunc(ids, func(id string) bool { return !image.IsID(id) }) {
		return nil
	}
	return ids
}

// Hold says why nothing should advance to a build yet.
func (l *Line) Hold(p Policy, b Build) rollout.Hold {
	if hold := l.Unfit(p, b); hold.Holds() {
		return hold
	}
	if b.rebuilt {
		return held(rollout.Incomplete, finding.Warning, finding.MirrorNotFollowed, "Give each build a name of its own, such as with its date.",
			"%s is held: two images were built under its name, and what one has proved says nothing of the other.", b.Name)
	}
	if l.Err != nil {
		f := finding.FromError("", l.Err)
		f.Message = fmt.Sprintf("%s is held, since mirror %s cannot be read in full: %s", b.Name, l.Mirror.Name, f.Message)
		return rollout.Hold{Standing: rollout.Standing{Stage: rollout.Incomplete}, Finding: f}
	}
	var ends time.Time
	for _, arch := range p.Archs {
		if own := b.Images[arch].Here.Created.Add(time.Duration(max(p.Soak, l.Mirror.Soak))).UTC(); own.After(ends) {
			ends = own
		}
	}
	if max(p.Soak, l.Mirror.Soak) == 0 || !p.Now.Before(ends) || b.in(p.Expedited, p.Archs) {
		return rollout.Hold{}
	}
	return rollout.SoakHold(b.Name, ends)
}

// Unfit is the part of Hold that also keeps an object from going back to a build.
func (l *Line) Unfit(p Policy, b Build) rollout.Hold {
	switch {
	case l.Denies(p, b):
		return held(rollout.Denied, finding.OK, finding.ImageDenied, "", "%s is denied, so it is passed over.", b.Name)
	case b.Recalled(p.Archs):
		return held(rollout.Denied, finding.OK, finding.ReleaseRecalled, "", "%s was taken back upstream, so it is passed over.", b.Name)
	case !l.Serves:
		return rollout.Hold{Standing: rollout.Standing{Stage: rollout.Behind}, Finding: finding.FromError("", l.NotServed())}
	}
	for _, arch := range p.Archs {
		switch img, built := b.Images[arch]; {
		case !l.Mirror.Source.Wants(arch):
			return held(rollout.Incomplete, finding.Warning, finding.MirrorNotFollowed, fmt.Sprintf("Add %s to source.architectures of mirror %s.", arch, l.Mirror.Name),
				"%s is held: the mirror copies no %s image.", b.Name, arch)
		case !built:
			return held(rollout.Incomplete, finding.Waiting, finding.ReleaseIncomplete, "The images of one build must have the same name, but for the architecture.",
				"%s is held: it has no %s image.", b.Name, arch)
		case KubeletAhead(KubeletNamed(img.Upstream.Name), p.Kubernetes):
			// Not Unfit, which would outrank an earlier build that only waits for its canary.
			return held(rollout.Behind, finding.Warning, finding.KubernetesMismatch, "Upgrade the control plane first.",
				"%s is held: %s is for Kubernetes %s, and the cluster runs %s.", b.Name, img.Upstream.Name, KubeletNamed(img.Upstream.Name), p.Kubernetes)
		}
	}
	for _, arch := range p.Archs {
		switch img := b.Images[arch]; {
		case img.Here.ID != "":
		case img.Coming:
			return held(rollout.Copying, finding.Waiting, finding.CopyPending, "Nothing yet. With no stack, run:\n"+finding.Command("amiferry", "mirror"),
				"%s waits for its %s copy in %s.", b.Name, arch, l.Region)
		default:
			return held(rollout.Incomplete, finding.Waiting, finding.ReleaseIncomplete, "", "%s has no %s copy in %s, and the mirror copies only its newest release.", b.Name, arch, l.Region)
		}
	}
	return rollout.Hold{}
}

// NotServed says what to change if the mirror keeps no copies for the cluster, and is otherwise nil.
func (l *Line) NotServed() error {
	if l.Serves {
		return nil
	}
	var changes []string
	if !slices.Contains(l.Mirror.Regions, l.Region) {
		changes = append(changes, l.Region+" to regions")
	}
	if !slices.Contains(l.Mirror.Holders(), l.Account) {
		changes = append(changes, cmp.Or(l.Account, "the stack's own account")+" to accounts")
	}
	return finding.Problemf(finding.MirrorNotFollowed, fmt.Sprintf("In amiferry.yaml, under mirror %s, add %s.", l.Mirror.Name, strings.Join(changes, " and ")),
		"mirror %s keeps no copies in the cluster's account and region, so no later release comes", l.Mirror.Name)
}

// Report notes which build the line offers now, which are rejected, and their order. followed says that some cluster comes after this one.
func (l *Line) Report(stages rollout.Stages, p Policy, followed bool, on func(Build) []rollout.Release) {
	candidates := l.Candidates(p)
	if at := slices.IndexFunc(candidates, func(b Build) bool { return !b.Recalled(p.Archs) }); at >= 0 {
		stages.Want(on(candidates[at])...)
	}
	for _, b := range l.Builds {
		for _, r := range on(b) {
			if l.Rejects(p, b) || b.rebuilt { // a later cluster may see only the second image of that name
				stages.Deny(r, followed)
			}
			if !b.Former {
				stages.Date(r, b.Created.UTC())
			}
		}
	}
}

// Keep lists the images that an object on a build may move to or go back to, for pruning. proven says that a build has given a node.
func (l *Line) Keep(p Policy, current string, proven func(Build) bool) (ids []string) {
	var earlier, earlierProven bool
	for _, b := range l.Builds {
		if l.Rejects(p, b) || slices.ContainsFunc(p.Archs, func(arch image.Arch) bool { return b.ID(arch) == "" }) {
			continue
		}
		if l.Newer(current, b.Name) {
			if earlier && (earlierProven || !proven(b)) {
				continue
			}
			earlier, earlierProven = true, proven(b)
		}
		for _, arch := range p.Archs {
			ids = append(ids, b.ID(arch))
		}
	}
	return ids
}

func held(stage rollout.Stage, state finding.State, reason finding.Reason, next, format string, args ...any) rollout.Hold {
	hold := rollout.NewHold(stage, state, reason, fmt.Sprintf(format, args...))
	hold.Finding.Next = next
	return hold
}

var (
	// A number such as v1.46.0 further on in a name is the image's own version.
	kubeletInName = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:eks|k8s|kubernetes|kubelet|kube)(?:[-_ /]?v?1[._](\d\d)(?:\D|$)|[-_ /](?:.*?[-_ /])??1\.(\d\d)(?:[-_ /]|$))`)
	minorVersion  = regexp.MustCompile(`^v?1\.(\d{1,3})`)
)

// KubeletNamed is the minor version of Kubernetes that an image's name shows, or "".
func KubeletNamed(name string) string {
	if m := kubeletInName.FindStringSubmatch(name); m != nil {
		return "1." + m[1] + m[2]
	}
	return ""
}

// KubeletAhead reports whether a kubelet is of a later minor version than its API server, which Kubernetes does not support.
func KubeletAhead(kubelet, server string) bool {
	minor := func(version string) (n int) {
		if m := minorVersion.FindStringSubmatch(version); m != nil {
			n, _ = strconv.Atoi(m[1]) // digits
		}
		return n
	}
	return minor(server) > 0 && minor(kubelet) > minor(server)
}
