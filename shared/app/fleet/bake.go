package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// bakeRecord is a cluster's, if it has a bake or a later cluster has. If it is lost, each bake starts again.
type bakeRecord struct {
	Cluster string `json:"cluster"`
	rollout.Bakes
}

func (f Fleet) bakes() ledger.Table[bakeRecord] {
	return ledger.Table[bakeRecord]{Store: f.org.Hub.Ledger, Kind: "bakes", Lasting: true}
}

// bakeWatch works out a visit's Health, and afterwards records what the visit saw.
type bakeWatch struct {
	Fleet
	cluster config.Cluster
	// later are the clusters that come after it, and have a bake.
	later []config.Cluster
	// records holds theirs, once they have been read.
	records map[string]rollout.Bakes
	own     rollout.Bakes
	rollout.Health
	// err says that the bakes so far are not known.
	err error
}

func (f Fleet) watchBake(ctx context.Context, c config.Cluster) *bakeWatch {
	w := &bakeWatch{Fleet: f, cluster: c, Health: rollout.Health{Bake: time.Duration(c.Bake)}}
	for _, other := range f.clusters {
		if other.Bake > 0 && slices.Contains(other.After, c.Name) {
			w.later = append(w.later, other)
		}
	}
	if len(w.later) > 0 {
		w.readRecords(ctx)
	}
	w.Alarms = f.readAlarms(ctx, c, w.own)
	now := w.own
	now.Runs = w.own.With(rollout.Look{Now: f.org.Hub.Clock.Now(), Working: w.own.Working(), Alarms: w.Alarms}).Runs
	w.Owed = w.owed(now, w.own.Working())
	return w
}

// readRecords reads each by name. With the whole table, a fleet's cost would grow with the square of its size.
func (w *bakeWatch) readRecords(ctx context.Context) {
	type read struct {
		rollout.Bakes
		err error
	}
	w.records = map[string]rollout.Bakes{}
	for clusters := range slices.Chunk(append([]config.Cluster{w.cluster}, w.later...), parallelVisits) {
		for i, r := range parallel.Map(clusters, func(c config.Cluster) read {
			record, err := w.bakes().Read(ctx, c.Name)
			return read{record.Bakes, err}
		}) {
			w.records[clusters[i].Name], w.err = r.Bakes, cmp.Or(w.err, r.err)
		}
		if w.err != nil { // a silent ledger would take its timeout for each batch, while a repair waits
			break
		}
	}
	w.own = w.records[w.cluster.Name]
}

// owed lists those of the releases with nodes here that a later cluster's bake still needs.
func (w *bakeWatch) owed(own rollout.Bakes, releases []rollout.Release) (owed []rollout.Owed) {
	for _, r := range releases {
		bake, last := own.Of(r, w.org.Hub.Clock.Now()), config.Cluster{}
		for _, c := range w.later {
			if c.Bake > max(bake.Baked, last.Bake) && w.records[c.Name].Awaits(r, own) {
				last = c
			}
		}
		if o := (rollout.Owed{Release: r, To: last.Name}); last.Name != "" {
			if !bake.BakingSince.IsZero() {
				o.Until = bake.BakingSince.Add(time.Duration(last.Bake))
			}
			owed = append(owed, o)
		}
	}
	return owed
}

// finish adds each release's bake to an outcome, and what the alarms call for.
func (w *bakeWatch) finish(ctx context.Context, out *cluster.Outcome, save bool) {
	out.Alarm, out.Findings = w.Alarms.Why(), append(out.Findings, AlarmFaults(w.cluster, w.Alarms)...)
	if w.err != nil {
		out.Findings = append(out.Findings, finding.FromError("bake", w.err))
	}
	if w.Alarms.Err != nil || w.err != nil || out.Workers == nil {
		out.Unchecked = append(out.Unchecked, finding.AlarmDuringBake)
	}
	if len(w.later) == 0 && w.Bake == 0 || out.Releases == nil || out.Workers == nil || w.err != nil {
		return
	}
	look, nodes := rollout.Look{Now: w.org.Hub.Clock.Now(), Releases: out.Releases, Alarms: w.Alarms}, map[rollout.Release]int{}
	for _, c := range w.later {
		look.Longest = max(look.Longest, time.Duration(c.Bake))
	}
	for _, workers := range out.Workers {
		nodes[workers.Release] += workers.Count
		if workers.Ready && workers.Release.Version != "" && len(w.later) > 0 && !slices.Contains(look.Working, workers.Release) {
			look.Working = append(look.Working, workers.Release)
		}
	}
	for _, p := range out.Releases {
		if nodes[p.Release] > 0 && !p.GivenUp() && !slices.Contains(look.Working, p.Release) {
			look.Unready = append(look.Unready, p.Release)
		}
	}
	before, own := w.own, w.own.With(look)
	if save {
		own = w.bakes().Update(ctx, w.cluster.Name, func(r *bakeRecord) { *r = bakeRecord{w.cluster.Name, r.With(look)} }).Bakes
	}
	for i, p := range out.Releases {
		out.Releases[i].Bake = own.Of(p.Release, look.Now)
	}
	// One that came and went between two looks is told of too, as it has started the bake again.
	restarted := slices.ContainsFunc(before.Runs, func(r rollout.Run) bool { return !r.Since.IsZero() && w.Alarms.Calm.After(r.Since) })
	if len(w.Alarms.Firing) > 0 || restarted {
		out.Findings = append(out.Findings, w.firedDuring(w.owed(own, append(own.Working(), look.Unready...)), nodes)...)
	}
}

// unswept reports whether no stack looks after a cluster. Nothing but a later cluster's run would then start its bake.
func (f Fleet) unswept(ctx context.Context, c config.Cluster) bool {
	r, err := f.rollouts.Read(ctx, c.Name)
	return err == nil && r.At.IsZero()
}

// firedDuring has one finding for each release that was baking, with the commands that end it.
func (w *bakeWatch) firedDuring(baking []rollout.Owed, nodes map[rollout.Release]int) (findings []finding.Finding) {
	var names []string
	on := map[string]int{}
	for _, owed := range baking {
		name := owed.Name().Whole().String()
		if on[name] += nodes[owed.Release]; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	alarm := "An alarm"
	if len(w.Alarms.Firing) > 0 {
		alarm = "Alarm " + strings.Join(w.Alarms.Firing, ", ")
	}
	for _, name := range names {
		findings = append(findings, finding.Finding{
			Object: "release/" + name, State: finding.Warning, Reason: finding.AlarmDuringBake,
			Message: fmt.Sprintf("%s fired while %s was baking here. Nodes on it: %d. Nothing was undone, and the bake starts again from the end of the alarm.", alarm, name, on[name]),
			Next: "If the release is the cause:\n" + finding.Command("amiferry", "deny", name, "--comment", "set off an alarm in "+w.cluster.Name) +
				"\n" + finding.Command("amiferry", "rollback", "--from", name),
		})
	}
	return findings
}
