// Package status gathers the present state of clusters, mirrors and copies, and
// the history in the ledgers. It changes nothing.
package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/app/mirroring"
	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

const parallelAccounts = 16

// Status is the JSON form of amiferry status.
type Status struct {
	finding.Document
	Sets     []Set            `json:"sets"`
	Rollouts Rollouts         `json:"rollouts"`
	Copies   []Copy           `json:"copies"`
	Sweeps   []ledger.Sweep   `json:"sweeps"`
	Changes  []history.Change `json:"changes"`
	Controls []Control        `json:"controls"`
	// At, Clusters and Ages are for the page. Ages is empty unless the Reader was asked for it.
	At       time.Time `json:"-"`
	Clusters int       `json:"-"`
	Ages     Ages      `json:"-"`
	// MoreChanges says that the history has more changes than those listed.
	MoreChanges bool `json:"moreChanges,omitempty"`
}

// Set is what one of a cluster's objects boots, and its most urgent finding, or that of the image which it waits for.
type Set struct {
	// Account is set for a member, here and in Copy.
	Account string `json:"account,omitempty"`
	Cluster string `json:"cluster"`
	cluster.Image
	State  finding.State  `json:"state"`
	Reason finding.Reason `json:"reason"`
}

// Copy is a copy in flight.
type Copy struct {
	Account string    `json:"account,omitempty"`
	Source  image.Ref `json:"source"`
	Region  string    `json:"region"`
	ImageID string    `json:"imageId,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Percent is left out if EC2 does not say.
	Percent *int `json:"percent,omitempty"`
}

// Reader reads the status of the hub and its members.
type Reader struct {
	Org    jobs.Organization
	Fleet  fleet.Fleet
	Stacks interface{ Stack() (stack.Stack, error) }
	// Local is this machine's ledger. Wire gives the account's parts over it, or over the stack's.
	Local ledger.Store
	Wire  func(ledger.Store) (jobs.Organization, fleet.Fleet)
	// Since, if set, asks for every change of that age or less, and not the last few.
	Since time.Duration
	// Ages also dates every node's image.
	Ages       bool
	Neighbours mirroring.Neighbours
}

// Read visits the clusters in a dry run. only, if set, is the one cluster that was asked for.
func (r Reader) Read(ctx context.Context, clusters []config.Cluster, only string) Status {
	s := Status{Sets: []Set{}, Copies: []Copy{}, Sweeps: []ledger.Sweep{}}
	stores, findings := r.stores()
	for _, table := range stores[1:] {
		s.Sweeps = append(s.Sweeps, ledger.Sweeps(table).List(ctx)...)
	}
	outcomes := r.Fleet.RunAll(ctx, fleet.Visits(clusters, true))
	var undated, uncontrolled, unread []finding.Finding
	s.Ages, undated = r.countNodes(ctx, clusters, outcomes)
	s.Rollouts, s.At, s.Clusters = RolloutsOf(clusters, outcomes), r.Org.Hub.Clock.Now(), len(clusters)
	for _, out := range outcomes {
		findings, s.Sets = append(findings, out.Findings...), append(s.Sets, setStatuses(out)...)
	}
	strays, _ := r.Fleet.StrayCanaries(ctx, outcomes...) // a ledger that cannot be read has been warned of
	findings = append(findings, strays...)
	if only == "" {
		pass := mirroring.Pass{Org: r.Org, Waiter: wait.Never(r.Org.Hub.Clock), Depth: mirror.Sweep, DryRun: true, Neighbours: r.Neighbours}
		findings = append(findings, pass.Run(ctx, r.Org.Config.Mirrors)...)
	}
	s.Controls, uncontrolled = r.controls(ctx, only)
	s.Changes, s.MoreChanges, unread = r.changes(ctx, stores, only)
	s.Document, s.Copies = finding.NewDocument(slices.Concat(findings, undated, uncontrolled, unread)), append(s.Copies, r.inFlight(ctx, stores)...)
	return s
}

// stores lists this machine's ledger, and then the stack's or a finding on why there is none.
func (r Reader) stores() ([]ledger.Store, []finding.Finding) {
	deployed, err := r.Stacks.Stack()
	if err != nil {
		return []ledger.Store{r.Local}, []finding.Finding{noStack(r.Org.Config.StackName, deployed, err)}
	}
	return []ledger.Store{r.Local, deployed.Ledger}, nil
}

// noStack is a warning only if there may be a stack that was not read. Working without one is normal.
func noStack(name string, found stack.Stack, err error) finding.Finding {
	f := finding.FromError("stack/"+name, err)
	f.State = finding.Warning
	if f.Reason == finding.StackMissing && found.Status == "" {
		f.State, f.Message, f.Next = finding.OK, "The history is this machine's alone: "+f.Message+".", ""
	}
	return f
}

// unreadWarning says what a failed look has cost. The rest of the status stands, so it is only a warning.
func unreadWarning(object, cost string, err error) finding.Finding {
	f := finding.FromError(object, err)
	f.State, f.Message = finding.Warning, cost+" "+f.Message
	return f
}

func setStatuses(out cluster.Outcome) (sets []Set) {
	worst, ofImages := map[string]finding.Finding{}, map[finding.Reason]finding.State{}
	for _, f := range out.Findings {
		if (f.Kind() == "image" || f.Kind() == "copy") && f.State.Urgency() > ofImages[f.Reason].Urgency() {
			ofImages[f.Reason] = f.State
		}
		if seen, ok := worst[f.Object]; !ok || f.State.Urgency() > seen.State.Urgency() {
			worst[f.Object] = f
		}
	}
	for _, set := range out.Images {
		if set.ControlPlane {
			continue
		}
		// A visit that failed after it listed the objects has a finding only about the cluster.
		f := cmp.Or(worst[set.Object], worst["cluster"])
		if f.State == finding.OK { // an image that has failed alerts once, for all the sets that it holds back
			f.State = cmp.Or(ofImages[f.Reason], f.State)
		}
		sets = append(sets, Set{Account: f.Account, Cluster: f.Cluster, Image: set, State: f.State, Reason: f.Reason})
	}
	return sets
}

// inFlight goes through the accounts side by side, so that one that hangs holds up no other.
func (r Reader) inFlight(ctx context.Context, stores []ledger.Store) []Copy {
	var orgs []jobs.Organization
	for _, store := range stores {
		org, _ := r.Wire(store)
		orgs = append(orgs, org)
	}
	return slices.Concat(parallel.MapLimit(parallelAccounts, r.Org.Config.HubAndMembers(), func(account string) []Copy {
		return inFlightIn(ctx, orgs, account)
	})...)
}

func inFlightIn(ctx context.Context, orgs []jobs.Organization, account string) (list []Copy) {
	seen := map[copies.Route]bool{}
	for _, org := range orgs {
		j := org.In(account)
		for _, rec := range j.Copies.Open(ctx) {
			if seen[rec.Route] || rec.Ended {
				continue
			}
			seen[rec.Route] = true
			result := j.Copies.Ensure(ctx, copies.Request{Source: rec.Source, Regions: []string{rec.Region}, DryRun: true})[0]
			if result.State != copies.Pending {
				continue
			}
			c := Copy{Account: account, Source: rec.Source, Region: rec.Region, ImageID: result.ImageID, Started: rec.Started}
			if fraction := j.Copies.Progress(ctx, result); fraction >= 0 {
				c.Percent = new(int(fraction*100 + 0.5))
			}
			list = append(list, c)
		}
	}
	return list
}
