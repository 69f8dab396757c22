package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Stage is how far a release has got in a cluster.
type Stage string

// The stages, in order.
const (
	// Behind means that the cluster wants it, and nothing moves to it.
	Behind  Stage = "behind"
	Copying Stage = "copying"
	// Incomplete means that it lacks some variant.
	Incomplete Stage = "incomplete"
	Soaking    Stage = "soaking"
	After      Stage = "after"
	Canary     Stage = "canary"
	Window     Stage = "window"
	Moving     Stage = "moving"
	Untried    Stage = "untried"
	Starting   Stage = "starting"
	Joined     Stage = "joined"
	Denied     Stage = "denied"
	Failed     Stage = "failed"
	// RolledBack means that a person took the cluster off it, whether or not its nodes joined.
	RolledBack Stage = "rolled-back"
)

// Progress is where one release stands in one cluster.
type Progress struct {
	Release string     `json:"release"`
	Arch    image.Arch `json:"architecture"`
	Stage   Stage      `json:"stage"`
	// Joined says that a node has booted it, even if a gate still holds the sets.
	Joined bool `json:"joined"`
	// Wanted says that the cluster's stream names it now, or AWS recommends it.
	Wanted bool `json:"wanted"`
	// Until is when a soak ends or a window opens.
	Until time.Time `json:"until,omitzero"`
	// After names the clusters that it waits for.
	After []string `json:"after,omitempty"`
	// Cause says why it failed.
	Cause string `json:"cause,omitempty"`
}

// Rollout is what a cluster tells those that come after it.
type Rollout struct {
	Cluster  string     `json:"cluster"`
	Releases []Progress `json:"releases"`
	// Unknown says why nothing could be learnt of the cluster.
	Unknown string `json:"unknown,omitempty"`
}

// Rollout is what a visit learnt of a cluster's releases. A cluster with no name in the config goes by its own.
func (o Outcome) Rollout(name string) Rollout {
	r := Rollout{Cluster: name, Releases: append([]Progress{}, o.Releases...)}
	if len(o.Findings) > 0 {
		r.Cluster = cmp.Or(name, o.Findings[0].Cluster)
		if o.Releases == nil {
			r.Unknown = strings.TrimSuffix(o.Findings[0].Message, ".")
		}
	}
	return r
}

// Gates is what a run needs from outside its cluster to work the gates.
type Gates struct {
	// Earlier reads the clusters that this one comes after, directly or through others.
	Earlier func(context.Context) []Rollout
	// Followed says that some cluster comes after this one, and so waits for its nodes.
	Followed bool
	// Skip lets advances through.
	Skip bool
}

// Hold is a gate's word on an advance. The zero Hold lets it through.
type Hold struct {
	Progress
	// Finding lacks its object. Its Next is for the platform to complete if WayOut is set.
	Finding finding.Finding
	WayOut  bool
}

// Holds reports whether the advance must wait.
func (h Hold) Holds() bool { return h.Stage != "" }

// WindowHold is the hold of a window that is closed.
func WindowHold(w *config.Window, now time.Time) Hold {
	if w == nil {
		return Hold{}
	}
	opens := w.Opens(now)
	if opens.Equal(now) {
		return Hold{}
	}
	return Hold{Progress: Progress{Stage: Window, Until: opens}, Finding: finding.Finding{
		Reason: finding.WindowClosed, State: finding.Waiting, Message: "The window opens on " + opens.Format("Monday 2006-01-02 at 15:04 MST") + ".",
	}}
}

// AfterHold is the hold of a release that the clusters in after have not all booted.
// A failure in any earlier cluster holds it too, and so does silence, which may hide one.
func AfterHold(after []string, earlier []Rollout, version string, arch image.Arch, whyNever Stuck) Hold {
	hold := Hold{Progress: Progress{Stage: After}, Finding: finding.Finding{Reason: finding.AwaitingCluster, State: finding.Waiting}}
	var stuck []string
	for _, name := range after {
		if !slices.ContainsFunc(earlier, func(r Rollout) bool { return r.Cluster == name }) {
			earlier = append(slices.Clip(earlier), Rollout{Cluster: name, Unknown: "it was not read"})
		}
	}
	for _, r := range earlier {
		p := r.Find(func(p Progress) bool { return p.Release == version && p.Arch == arch })
		p.Release, p.Arch = version, arch
		switch {
		case p.Joined:
		case p.Stage == Failed, p.Stage == RolledBack:
			hold.After, hold.WayOut = []string{r.Cluster}, true
			hold.Finding = finding.Finding{Reason: finding.FailedEarlier, State: finding.Warning, Message: fmt.Sprintf("Release %s gave no node in %s. %s", version, r.Cluster, p.Cause)}
			if p.Stage == RolledBack {
				hold.Finding.Message = fmt.Sprintf("Release %s was rolled back in %s.", version, r.Cluster)
			}
			return hold
		case slices.Contains(after, r.Cluster), r.Unknown != "":
			hold.After = append(hold.After, r.Cluster)
			if why := r.whyNever(p, whyNever); why != "" {
				stuck = append(stuck, r.Cluster+" "+why+".")
			}
		}
	}
	if len(hold.After) == 0 {
		return Hold{}
	}
	hold.Finding.Message = strings.Join(append([]string{fmt.Sprintf("Release %s waits for a node in %s.", version, strings.Join(hold.After, " and "))}, stuck...), " ")
	if len(stuck) > 0 {
		hold.Finding.Reason, hold.WayOut = finding.GateStuck, true
	}
	return hold
}

// Find gives the first release that matches, or the zero Progress.
func (r Rollout) Find(match func(Progress) bool) (p Progress) {
	if i := slices.IndexFunc(r.Releases, match); i >= 0 {
		p = r.Releases[i]
	}
	return p
}

// Stuck says why a cluster will not boot a release as things stand, or is "". The
// Progress has no Stage if the cluster knows nothing of that release.
type Stuck func(Rollout, Progress) string

func (r Rollout) whyNever(p Progress, stuck Stuck) string {
	switch {
	case r.Unknown != "":
		return "cannot be heard from: " + r.Unknown
	case p.Stage == Denied:
		return "denies that release"
	}
	return stuck(r, p)
}
