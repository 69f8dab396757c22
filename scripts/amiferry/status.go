package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// status is the JSON form of amiferry status.
type status struct {
	finding.Document
	Sets    []setStatus     `json:"sets"`
	Copies  []copyStatus    `json:"copies"`
	Sweeps  []ledger.Sweep  `json:"sweeps"`
	Changes []notify.Change `json:"changes"`
}

type setStatus struct {
	Cluster string `json:"cluster"`
	okd.SetStatus
	State  finding.State  `json:"state"`
	Reason finding.Reason `json:"reason"`
}

type copyStatus struct {
	Source  image.Ref `json:"source"`
	Region  string    `json:"region"`
	ImageID string    `json:"imageId,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Percent is left out if EC2 does not say.
	Percent *int `json:"percent,omitempty"`
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show each cluster's images, copies in flight, mirrors, and recent changes",
		Long:  "Read the present state, and the history of the stack and of this machine. It changes nothing.",
		Example: `  amiferry status
  amiferry status --cluster prod -o json`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.readStatus(cmd.Context())
			if err != nil {
				return err
			}
			if a.output == formatJSON {
				err = a.printJSON(s)
			} else {
				err = a.printStatus(s)
			}
			return cmp.Or(err, outcome(s.Findings))
		},
	}
}

func (a *app) readStatus(ctx context.Context) (status, error) {
	s := status{Sets: []setStatus{}, Copies: []copyStatus{}, Sweeps: []ledger.Sweep{}, Changes: []notify.Change{}}
	acct, err := a.account(ctx)
	if err != nil {
		return s, err
	}
	var visits []fleet.Visit
	// A config with mirrors alone is no reason to look at kubectl's cluster.
	if len(acct.config.Clusters) > 0 || len(acct.config.Mirrors) == 0 || a.ownKubeconfig() {
		if visits, err = a.visits(acct); err != nil {
			return s, err
		}
	}
	var findings []finding.Finding
	stores := []ledger.Store{acct.ferry.Ledger}
	if deployed, err := stack.Find(ctx, acct.aws, acct.config); err == nil {
		// Plans are then made with what the stack remembers. A dry run writes nothing to it.
		stores, acct.ferry.Ledger = append(stores, deployed.Ledger), deployed.Ledger
		s.Sweeps = append(s.Sweeps, ledger.Sweeps(deployed.Ledger).List(ctx)...)
	} else {
		f := finding.FromError("stack/"+acct.config.StackName, err)
		f.State = finding.Warning
		findings = append(findings, f)
	}

	for i := range visits {
		visits[i].DryRun = true
	}
	for _, out := range visitAll(ctx, acct, visits) {
		findings, s.Sets = append(findings, out.Findings...), append(s.Sets, setStatuses(out)...)
	}
	if a.clusterName == "" {
		findings = append(findings, mirrorStatus(ctx, acct)...)
	}
	s.Document, s.Copies = finding.NewDocument(findings), append(s.Copies, copiesInFlight(ctx, acct, stores)...)
	for _, store := range stores {
		for _, record := range notify.Records(store).List(ctx) {
			s.Changes = append(s.Changes, record.History...)
		}
	}
	const recent = 10
	s.Changes = slices.DeleteFunc(s.Changes, func(c notify.Change) bool { return a.clusterName != "" && c.Cluster != a.clusterName })
	slices.SortStableFunc(s.Changes, func(x, y notify.Change) int { return y.At.Compare(x.At) })
	s.Changes = s.Changes[:min(recent, len(s.Changes))]
	return s, nil
}

func setStatuses(out fleet.Outcome) (sets []setStatus) {
	worst := map[string]finding.Finding{}
	for _, f := range out.Findings {
		if seen, ok := worst[f.Object]; !ok || f.State.Urgency() > seen.State.Urgency() {
			worst[f.Object] = f
		}
	}
	for _, set := range out.Sets {
		f := worst[set.Object]
		sets = append(sets, setStatus{Cluster: f.Cluster, SetStatus: set, State: f.State, Reason: f.Reason})
	}
	return sets
}

func mirrorStatus(ctx context.Context, acct account) (findings []finding.Finding) {
	survey := acct.mirrors.Survey(ctx, acct.config.Mirrors...)
	for i, tended := range acct.mirrors.Tend(ctx, survey, mirror.Options{DryRun: true}) {
		v := survey.Views[i]
		for _, w := range v.Wanted {
			req := survey.Request(v, w)
			req.DryRun = true
			missing := slices.DeleteFunc(acct.ferry.Ensure(ctx, req), func(r copies.Result) bool { return r.State == copies.Available })
			tended = append(tended, copyFindings(missing)...)
		}
		findings = append(findings, finding.InMirror(v.Name, tended)...)
	}
	return findings
}

func copiesInFlight(ctx context.Context, acct account, stores []ledger.Store) (made []copyStatus) {
	seen := map[copies.Route]bool{}
	for _, store := range stores {
		f := *acct.ferry
		f.Ledger = store
		for _, flight := range f.Open(ctx) {
			if seen[flight.Route] || flight.Ended {
				continue
			}
			seen[flight.Route] = true
			r := f.Ensure(ctx, copies.Request{Source: flight.Source, Regions: []string{flight.Region}, DryRun: true})[0]
			if r.State != copies.Pending {
				continue
			}
			c := copyStatus{Source: flight.Source, Region: flight.Region, ImageID: r.ImageID, Started: flight.Started}
			if fraction := copyProgress(ctx, acct, r); fraction >= 0 {
				c.Percent = new(int(fraction*100 + 0.5))
			}
			made = append(made, c)
		}
	}
	return made
}
