package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

// The stages of a release that a bake or an alarm holds.
const (
	// Baking waits for its time in an earlier cluster.
	Baking Stage = "baking"
	// Queued waits for the release before it to finish a bake here.
	Queued  Stage = "queued"
	Alarmed Stage = "alarm"
)

// Health is what the bake and the alarms mean for a run.
type Health struct {
	// Bake is how long each cluster in after must have run a release.
	Bake   time.Duration
	Alarms Alarms
	Owed   []Owed
}

// Why says what keeps the cluster from advancing and vouching, or is "".
func (a Alarms) Why() string {
	switch {
	case len(a.Firing) > 0:
		return "alarm " + strings.Join(a.Firing, ", ") + " is in ALARM"
	case len(a.Missing) > 0:
		return "alarm " + strings.Join(a.Missing, ", ") + " does not exist"
	case a.Err != nil:
		return "its alarms cannot be read"
	}
	return ""
}

func (s Scope) alarmHold() Hold {
	why := s.Health.Alarms.Why()
	if why == "" {
		return Hold{}
	}
	hold := NewHold(Alarmed, finding.Waiting, finding.AlarmHolds, "Nothing advances while "+why+".")
	hold.Finding.Next = "The rollout goes on once every alarm can be read, and none is in ALARM."
	hold.Stuck, hold.SkipIf = true, "the new release is the fix"
	return hold
}

// queueHold keeps a group on a release until the later clusters' bakes end. Weekly releases would otherwise starve a week's bake.
func (s Scope) queueHold(g Group, o Offer) Hold {
	at := slices.IndexFunc(s.Health.Owed, func(owed Owed) bool { return slices.Contains(g.Current.Releases, owed.Release) })
	if at < 0 || g.Need != Advance || g.Current.Failed() || g.Current.In(s.Controls.Releases(control.Deny)) || s.expedites(o) {
		return Hold{}
	}
	owed := s.Health.Owed[at]
	if owed.Until.IsZero() {
		return s.alarmHold()
	}
	hold := NewHold(Queued, finding.Waiting, finding.Baking, fmt.Sprintf("Release %s stays until %s, to finish the bake of %s.", owed.Version, owed.Until.Format(LongTime), owed.To))
	hold.Until = owed.Until
	return hold
}

// bakeHold holds an offer until each cluster that vouches for it has run it for long enough. The last to finish gives the time.
func (in Input) bakeHold(o Offer) (hold Hold) {
	if in.Health.Bake == 0 || in.expedites(o) {
		return hold
	}
	for _, release := range o.Covers() {
		for _, r := range in.Earlier {
			if !slices.Contains(in.After, r.Cluster) || !r.runs(release.Line) {
				continue
			}
			var best Bake
			asked, _ := r.asked(release)
			for _, p := range r.Releases {
				if asked(p) && (p.Baked > best.Baked || p.Baked == best.Baked && !p.BakingSince.IsZero()) {
					best = p.Bake
				}
			}
			switch until := best.BakingSince.Add(in.Health.Bake); {
			case time.Duration(best.Baked) >= in.Health.Bake:
			case best.BakingSince.IsZero():
				return in.notBaking(r, release, best, r.Find(asked).Stage)
			case until.After(hold.Until):
				hold = NewHold(Baking, finding.Waiting, finding.Baking, fmt.Sprintf("Release %s bakes in %s until %s.", release.Version, r.Cluster, until.Format(LongTime)))
				hold.Until, hold.After = until, []string{r.Cluster}
			}
		}
	}
	return hold
}

// notBaking is the hold for a release that has no working node in a cluster that vouches for it, as when only its canary has run.
func (in Input) notBaking(r Report, release Release, so Bake, stage Stage) Hold {
	hold := NewHold(Baking, finding.Waiting, finding.AwaitingCluster, fmt.Sprintf("The bake of release %s waits for a working node in %s.", release.Version, r.Cluster))
	hold.After = []string{r.Cluster}
	if stage == Joined || stage == Behind || stage == Untried {
		hold.Finding.Reason, hold.Stuck = finding.GateStuck, true
		hold.Finding.Next, hold.SkipIf = "The bake goes on once you give "+r.Cluster+" a node on that release.", "you can do without the bake"
		hold.Finding.Message += fmt.Sprintf(" Nothing there is about to start one, and a canary does not count. It has run for %s of %s.",
			so.Baked, config.Duration(in.Health.Bake))
	}
	return hold
}
