package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/bus"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// desk is what a control needs: where to store it, what its target is, and whom to wake.
type desk struct {
	controls.Book
	controls.Resolver
	// wake acts once, and says what came of it.
	wake func() string
}

// desk fails unless the control will be heeded, so that a wrong profile cannot look like success.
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
			known = nil
			for _, sweep := range ledger.Sweeps(d.Store).List(ctx) {
				if name, ok := strings.CutPrefix(sweep.Scope, incident.ClusterScope("")); ok {
					known = append(known, name)
				}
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
	a.clusterName = name
	return d, nil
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
	}
	switch {
	case len(d.Clusters) == 0 && len(d.Org.Config.Mirrors) == 0:
		notes = append(notes, "No cluster was read, so who is on it is not known. Give the stack's config to --config.")
	case staying > 0:
		notes = append(notes, fmt.Sprintf("Objects that stay on it until a person acts: %d. To take them back: %s", staying, finding.Command(back...)))
	case len(findings) == 0:
		notes = append(notes, "No cluster or parameter in the config is on it.")
	}
	return findings, notes
}

// silenced says how many open incidents a silence covers, so that a slip in its key shows.
func (d desk) silenced(ctx context.Context, c control.Control) string {
	covered := 0
	for _, account := range append([]string{""}, d.Org.Config.Members()...) {
		for _, record := range incident.Records(ledger.In(d.Store, account)).List(ctx) {
			for _, alert := range record.Open {
				if c.Silences(alert.Finding()) {
					covered++
				}
			}
		}
	}
	if covered == 0 {
		return "No open incident has that key now. amiferry status lists those that are open."
	}
	return fmt.Sprintf("Open incidents that it covers: %d.", covered)
}
