package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/bus"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// desk holds what the control commands share: the store, the resolver of releases, and the event that wakes the stack.
type desk struct {
	controls.Book
	controls.Resolver
	// unread is account.unreadClusters.
	unread func(context.Context) []finding.Finding
	// wake sends the event at most once, and returns a sentence about the result.
	wake func() string
}

// desk fails unless a stack or this machine will obey the control, so that a wrong profile cannot look like success.
func (a *app) desk(ctx context.Context, undoing bool) (d desk, err error) {
	acct, err := a.account(ctx)
	if err != nil {
		return d, err
	}
	home := stack.Home(acct.aws, acct.config)
	caller, err := sts.NewFromConfig(home, ledger.AnyRegion).GetCallerIdentity(ctx, nil)
	if err != nil {
		return d, awsconfig.Explain("learn who gives the control", err)
	}
	d.Book = controls.Book{Store: acct.local, Clock: a.clock, Actor: aws.ToString(caller.Arn), Local: true}
	d.wake = func() string { return "With --no-stack it is stored on this machine, for the commands that run here." }
	var known []string
	for _, c := range acct.config.Clusters {
		known = append(known, c.Name)
	}
	if !a.noStack {
		deployed, err := acct.stacks.Stack()
		where := fmt.Sprintf("stack %s in account %s, region %s", acct.config.StackName, aws.ToString(caller.Account), cmp.Or(home.Region, "not set"))
		switch {
		case finding.Is(err, finding.StackMissing):
			return d, fmt.Errorf("nothing was stored: there is no %s. Check AWS_PROFILE and the region, or give --no-stack if amiferry runs only on this machine", where)
		case err != nil:
			return d, fmt.Errorf("nothing was stored: looking for %s: %w", where, err)
		case deployed.Outputs[env.OutputControls] == "":
			return d, fmt.Errorf("nothing was stored: %s runs an earlier amiferry, which heeds no controls. Deploy this one, or add the release to deny in its config", where)
		}
		d.Store, d.Local = deployed.Ledger, false
		d.wake = sync.OnceValue(func() string { return wake(ctx, home, where) })
		if !deployed.Runs(acct.written) { // its clusters are those that it sweeps
			if known, err = sweptClusters(ctx, d.Store, 0); err != nil && a.clusterName != "" && !undoing {
				return d, fmt.Errorf("nothing was stored: looking for cluster %s: %w", a.clusterName, err)
			}
		}
	}
	name := a.clusterName
	if name != "" && !undoing && !slices.Contains(known, name) {
		if len(known) == 0 {
			return d, fmt.Errorf("--cluster: no cluster is looked after as %q, nor any other; leave the flag out", name)
		}
		return d, fmt.Errorf("--cluster: no cluster is looked after as %q; %s", name, input.Suggest(name, known))
	}
	d.Resolver = controls.Resolver{Org: acct.org, Fleet: acct.fleet, Home: home.Region}
	d.Clusters, _ = a.targets(ctx, acct, true) // a control needs none, and says so if it has read none
	a.clusterName, d.unread = name, acct.unreadClusters
	return d, nil
}

// sweptClusters names those of the stack's config, by its record of sweeps. Unless within is 0,
// it leaves out those that were last swept that long before any other, which have left the config.
func sweptClusters(ctx context.Context, store ledger.Store, within time.Duration) (names []string, err error) {
	sweeps, err := ledger.Sweeps(store).ReadAll(ctx)
	var last time.Time
	for _, sweep := range sweeps {
		last = clock.Later(last, sweep.At)
	}
	for _, sweep := range sweeps {
		if name, ok := strings.CutPrefix(sweep.Scope, incident.ClusterScope("")); ok && (within == 0 || last.Sub(sweep.At) < within) {
			names = append(names, name)
		}
	}
	return names, err
}

// unreadClusters has a finding for each cluster that the stack looks after, and this config lacks.
func (acct account) unreadClusters(ctx context.Context) (findings []finding.Finding) {
	deployed, err := acct.stacks.Stack()
	var swept []string
	if err == nil && !deployed.Runs(acct.written) {
		swept, err = sweptClusters(ctx, deployed.Ledger, time.Hour)
	}
	if err != nil && !finding.Is(err, finding.StackMissing) {
		f := finding.FromError("stack", err)
		f.Message = "A stack may look after clusters that this config lacks, and they may be on the release: " + f.Message
		findings = append(findings, f)
	}
	for _, name := range swept {
		if _, configured := acct.config.Cluster(name); !configured {
			findings = append(findings, finding.Finding{
				Cluster: name, Object: "cluster", State: finding.Attention, Reason: finding.ConfigDiffers, Next: "Give the stack's config to --config.",
				Message: "The stack looks after it, and this config has no entry for it, so it may be on the release.",
			})
		}
	}
	return findings
}

func wake(ctx context.Context, home aws.Config, where string) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), historyTimeout)
	defer cancel()
	changed := event.Announcement{Type: event.TypeControlsChanged, Detail: event.ControlsChanged{}}
	if err := (bus.EventBridge{Client: eventbridge.NewFromConfig(home)}).Put(ctx, []event.Announcement{changed}); err != nil {
		return fmt.Sprintf("Stored in %s. It could not be woken, so its next sweep acts, within %.0f minutes: %v", where, event.SweepInterval.Minutes(), err)
	}
	return "Stored in " + where + ", which has been woken."
}

// users is Resolver.Users, with the advice that follows from it.
func (d desk) users(ctx context.Context, denial control.Control) (findings []finding.Finding, notes []string) {
	findings, staying := d.Users(ctx, denial)
	back := []string{"amiferry", "rollback", "--from", denial.Target}
	if denial.Cluster != "" {
		back = append(back, "--cluster", denial.Cluster)
	} else {
		findings = append(findings, d.unread(ctx)...)
	}
	switch {
	case len(d.Clusters) == 0 && len(d.Org.Config.Mirrors) == 0:
		notes = append(notes, "No cluster was read, so who is on it is not known. Give the stack's config to --config.")
	case staying > 0:
		notes = append(notes, fmt.Sprintf("Objects that stay on it until a person acts: %d. To take them back:", staying), finding.Command(back...))
	case len(findings) == 0:
		notes = append(notes, "Nothing in the config is set to use it, so nothing has to move.")
	}
	return findings, notes
}

// silenced says how many open incidents a silence covers, so that a slip in its key shows.
func (d desk) silenced(ctx context.Context, c control.Control) string {
	covered, keys := 0, map[string]bool{}
	for _, account := range d.Org.Config.HubAndMembers() {
		for _, record := range incident.Records(ledger.In(d.Store, account)).List(ctx) {
			for _, alert := range record.Open {
				if keys[alert.Finding().Key] = true; c.Silences(alert.Finding()) {
					covered++
				}
			}
		}
	}
	const shown = 10
	switch open := slices.Sorted(maps.Keys(keys)); {
	case covered > 0:
		return fmt.Sprintf("Open incidents that it covers: %d.", covered)
	case len(open) == 0:
		return "No incident is open now."
	case len(open) > shown:
		return "No open incident has that key now. amiferry status -o json has the key of each finding."
	default:
		return "No open incident has that key now. These are open: " + strings.Join(open, ", ")
	}
}
